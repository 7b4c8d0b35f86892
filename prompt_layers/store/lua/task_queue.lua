-- The life of one task: claimed, begun, renewed, finished. task_queue.py calls it.
-- KEYS: the bucket's due set. ARGV: an action, the user's prefix, the task's name, its kind, its list or '',
-- now, then the action's own arguments.
local call = redis.call
local due, user, task, kind, list, now = KEYS[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], tonumber(ARGV[6])
local state, lock, attempts = user .. 'work', user .. 'lock:' .. kind, 'attempts:' .. kind
local STATE_SECONDS = 2 * 86400

local actions = {}

local function wake(at)
  call('ZADD', due, at, task)
  redis.pcall('PUBLISH', 'memstrata:due', task .. ' ' .. at)
end

-- Of all the workers that see a task fall due, one gets 1. If its job is lost, the task falls due again.
function actions.claim(ready_by, lease)
  local at = call('ZSCORE', due, task)
  if not at or tonumber(at) > tonumber(ready_by) then return 0 end
  call('ZADD', due, now + lease, task)
  return 1
end

-- Returns the number of this attempt, 0 if there is nothing to do, or -1 if another worker is at it.
-- The attempt is counted now, so that one which kills its worker counts as well.
function actions.begin(token, lease, unasked)
  if not call('ZSCORE', due, task) and unasked == '0' then return 0 end
  if not call('SET', lock, token, 'NX', 'PX', math.ceil(lease * 1000)) then return -1 end
  call('ZADD', due, 'XX', now + lease, task)
  local attempt = call('HINCRBY', state, attempts, 1)
  call('EXPIRE', state, STATE_SECONDS)
  return attempt
end

function actions.renew(token, lease, absent)
  if call('GET', lock) ~= token then return 0 end
  call('PEXPIRE', lock, math.ceil(lease * 1000))
  call('ZADD', due, 'XX', now + absent, task)
  return 1
end

-- The task stays due if it asks to go `again`, if its list is not empty, or if a refresh was asked for meanwhile.
function actions.finish(token, failed, again, wait)
  local holder = call('GET', lock)
  if holder and holder ~= token then return 0 end
  call('DEL', lock)
  if failed == '0' then call('HDEL', state, attempts) end
  local at = again == '1' and now or nil
  if list ~= '' then
    at = tonumber(call('ZRANGE', user .. list, 0, 0, 'WITHSCORES')[2])
  elseif kind == 'refresh' and call('HGET', state, 'asked') ~= call('HGET', state, 'answered') then
    at = now
  end
  if at then wake(math.max(at, now + wait)) else call('ZREM', due, task) end
  return 1
end

function actions.strike_fact(id, text)
  local known = call('HGET', user .. 'facts', id)
  if known and cjson.decode(known).text ~= text then return 0 end
  call('ZREM', user .. list, id)
  return 1
end

-- Nothing is listed for a user who has been erased meanwhile.
function actions.enlist(item, at)
  if call('HEXISTS', user .. 'account', 'created_at') == 0 then return 0 end
  call('ZADD', user .. list, 'LT', at, item)
  call('ZADD', due, 'LT', at, task)
  return 1
end

-- Asks for a refresh. Returns the ticket to wait for, or 0 if no work is pending.
function actions.ask(fresh, uid, regardless, ...)
  local pending = regardless == '1' or call('ZSCORE', fresh, uid)
  for _, each in ipairs({ ... }) do pending = pending or call('EXISTS', user .. each) == 1 end
  if not pending then return 0 end
  local ticket = call('HINCRBY', state, 'asked', 1)
  call('EXPIRE', state, STATE_SECONDS)
  if call('EXISTS', lock) == 0 then wake(now) else call('ZADD', due, 'NX', now, task) end
  return ticket
end

return actions[ARGV[1]](unpack(ARGV, 7))
