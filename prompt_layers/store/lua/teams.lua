-- Membership of an app's teams. teams.py calls it.
-- ARGV: the action, the prefix of the app's team keys, the user's id, the key of the teams that they joined, then the
-- action's own arguments.
local call = redis.call
local versions = KEYS[1]
local action, prefix, user, joined = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local function members(team)
  return prefix .. 'members:' .. team
end

local actions = {}

-- Returns names and versions, in turn.
function actions.seen(everyone)
  local found = {}
  local function add(team)
    local version = call('HGET', versions, team)
    if version then
      found[#found + 1] = team
      found[#found + 1] = version
    end
  end
  add(everyone)
  for _, team in ipairs(call('SMEMBERS', joined)) do
    if call('ZSCORE', members(team), user) then add(team) end
  end
  return found
end

-- Returns the name of the limit that is in the way, or ''.
function actions.join(team, version, most_teams, most_members, most_joined)
  if not call('ZSCORE', members(team), user) then
    -- Deleting a team writes nothing for its members, so their lists are tidied here.
    for _, each in ipairs(call('SMEMBERS', joined)) do
      if not call('ZSCORE', members(each), user) then call('SREM', joined, each) end
    end
    if call('SCARD', joined) >= tonumber(most_joined) then return 'joined' end
    if call('ZCARD', members(team)) >= tonumber(most_members) then return 'members' end
    if call('HEXISTS', versions, team) == 0 and call('HLEN', versions) >= tonumber(most_teams) then return 'teams' end
  end
  call('HSETNX', versions, team, version)
  call('ZADD', members(team), 0, user)
  call('SADD', joined, team)
  return ''
end

function actions.leave(team)
  call('SREM', joined, team)
  return call('ZREM', members(team), user)
end

function actions.leave_all()
  for _, team in ipairs(call('SMEMBERS', joined)) do actions.leave(team) end
  return 1
end

return actions[action](unpack(ARGV, 5))
