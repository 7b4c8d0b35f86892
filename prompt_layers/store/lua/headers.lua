-- What the search index needs of many conversations' headers, in one trip. search.py calls it.
-- ARGV: user prefix, and the refs, joined by spaces.
-- Returns four values for each: ref, head, index name, and 1 if it has rounds.
local user, found = ARGV[1], {}
for ref in ARGV[2]:gmatch('%x+') do
  local fields = redis.call('HMGET', user .. 'c:' .. ref, 'head', 'embedder')
  if fields[1] then
    found[#found + 1] = ref
    found[#found + 1] = fields[1]
    found[#found + 1] = fields[2] or ''
    found[#found + 1] = redis.call('EXISTS', user .. 'r:' .. ref)
  end
end
return found
