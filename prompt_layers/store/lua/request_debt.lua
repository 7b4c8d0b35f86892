-- Adds ARGV[1] milliseconds to a user's debt, and returns it. The debt is the key's time to live, so it pays itself off.
local debt = math.max(redis.call('PTTL', KEYS[1]), 0) + tonumber(ARGV[1])
redis.call('SET', KEYS[1], 1, 'PX', debt)
return debt
