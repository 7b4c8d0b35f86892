-- Single turns of many conversations, in one trip. search.py calls it.
-- ARGV: user prefix, and the places as "ref position", joined by spaces.
-- Returns for each: the conversation's fields, the turn, its index entry, and the conversation's rounds.
local call, user, found = redis.call, ARGV[1], {}
for ref, position in ARGV[2]:gmatch('(%x+) (%d+)') do
  local turn = call('LINDEX', user .. 't:' .. ref, position)
  -- codec.py has the flag that says that a turn has rounds.
  local has_rounds = turn and tonumber(turn:match('^%[(%d+)') or 0) >= 8
  found[#found + 1] = {
    call('HMGET', user .. 'c:' .. ref, 'head', 'summary', 'progress', 'embedder'),
    turn,
    call('LINDEX', user .. 'v:' .. ref, position),
    has_rounds and call('LRANGE', user .. 'r:' .. ref, 0, -1) or {},
  }
end
return found
