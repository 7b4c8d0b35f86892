-- What the search index needs of many conversations' headers, in one trip. search.py calls it.
-- ARGV: user prefix, then refs. Returns four values for each: ref, head, index name, and 1 if it has rounds.
local user, found = ARGV[1], {}
for at = 2, #ARGV do
  local ref = ARGV[at]
  local fields = redis.call('HMGET', user .. 'c:' .. ref, 'head', 'embedder')
  if fields[1] then
    found[#found + 1] = ref
    found[#found + 1] = fields[1]
    found[#found + 1] = fields[2] or ''
    found[#found + 1] = redis.call('EXISTS', user .. 'r:' .. ref)
  end
end
return found
