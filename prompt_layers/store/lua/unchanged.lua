-- Whether open.lua would still give what a process has kept of a conversation. foresight.py calls it.
-- ARGV: the conversation's key and head, then the account's generation, epoch and revision. Returns 1 or nil.
local held = redis.call('HMGET', KEYS[1], 'generation', 'epoch', 'revision')
return (held[1] or '') == ARGV[3] and (held[2] or '0') == ARGV[4] and (held[3] or '0') == ARGV[5]
  and redis.call('HGET', ARGV[1], 'head') == ARGV[2]
