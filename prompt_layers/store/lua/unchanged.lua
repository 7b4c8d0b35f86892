-- Whether open.lua would still give what a process has kept of a conversation. Returns 1 or nil. foresight.py calls it.
-- ARGV: user prefix, conversation ref, its head, its layers' name, the field in `exchanges` by which it is recognised
-- (or '' if the client names it), then the account's fields that are read below.
local call = redis.call
local user, ref = ARGV[1], ARGV[2]
local held = call('HMGET', KEYS[1], 'generation', 'epoch', 'revision', 'name', 'email')
return (held[1] or '') == ARGV[6] and (held[2] or '0') == ARGV[7] and (held[3] or '0') == ARGV[8]
  and (held[4] or '') == ARGV[9] and (held[5] or '') == ARGV[10]
  and call('HGET', user .. 'c:' .. ref, 'head') == ARGV[3]
  and call('HEXISTS', user .. 'layers', ARGV[4]) == 1
  -- Another conversation with the same exchange might fit better.
  and (ARGV[5] == '' or call('HGET', user .. 'exchanges', ARGV[5]) == ref)
