-- Work on the indexes that tell who is due at night. worker_state.py calls it.
-- KEYS: an index, or the bucket's due set. ARGV: an action, then its arguments.
local call = redis.call
local actions = {}

-- Moves the user's entry on to the first conversation that ended at `from` or later. An entry that another job
-- has changed since it was `seen` is left alone: that job met an older conversation.
function actions.move_on(user, uid, seen, from)
  if tonumber(call('ZSCORE', KEYS[1], uid)) ~= tonumber(seen) then return end
  local first
  for _, tag in ipairs(call('SMEMBERS', user .. 'scopes')) do
    local at = call('ZRANGE', user .. 'listed:' .. tag, from, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
    if at and (not first or tonumber(at) < tonumber(first)) then first = at end
  end
  if first then call('ZADD', KEYS[1], first, uid) else call('ZREM', KEYS[1], uid) end
end

-- Puts all of a user's conversations on a job's list.
function actions.list_conversations(user, name, task, now)
  local list = user .. name
  if call('ZUNIONSTORE', list, 2, list, user .. 'changed', 'WEIGHTS', 1, 0) > 0 then
    call('ZADD', KEYS[1], 'LT', now, task)
  end
end

-- Puts the facts that have no subject yet on a job's list.
function actions.list_facts(user, name, task, now)
  for _, fact in ipairs(call('HVALS', user .. 'facts')) do
    fact = cjson.decode(fact)
    if type(fact.subject) ~= 'string' and type(fact.superseded_by) ~= 'string' then
      call('ZADD', user .. name, 'NX', 0, fact.id)
      call('ZADD', KEYS[1], 'LT', now, task)
    end
  end
end

return actions[ARGV[1]](unpack(ARGV, 2))
