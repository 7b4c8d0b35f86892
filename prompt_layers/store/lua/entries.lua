-- The index entries of many conversations, in one trip. search.py calls it.
-- ARGV: user prefix, and the windows as "ref first last", joined by spaces. Returns a list for each.
local found = {}
for ref, first, last in ARGV[2]:gmatch('(%x+) (%d+) (%d+)') do
  found[#found + 1] = redis.call('LRANGE', ARGV[1] .. 'v:' .. ref, first, last)
end
return found
