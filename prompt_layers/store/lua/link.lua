-- Notes one response id of a user, and lets the oldest go.
-- KEYS[1]: the user's links; ARGV: the key of their ages, id, link, now, seconds to keep, most to keep
local links, ages, id, link, now, seconds, most = KEYS[1], unpack(ARGV)
redis.call('HSET', links, id, link)
redis.call('ZADD', ages, now, id)
local excess = math.max(redis.call('ZCARD', ages) - most, redis.call('ZCOUNT', ages, '-inf', now - seconds))
if excess > 0 then
  local old = redis.call('ZRANGE', ages, 0, math.min(excess, 100) - 1)
  redis.call('HDEL', links, unpack(old))
  redis.call('ZREM', ages, unpack(old))
end
redis.call('EXPIRE', links, seconds)
redis.call('EXPIRE', ages, seconds)
