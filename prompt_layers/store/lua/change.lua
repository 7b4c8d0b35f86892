-- One atomic change to one user's memory. change.py builds it.
-- ARGV: bucket prefix, uid, the user's generation as it was read, then steps:
-- each is a count, a name and that many arguments.
-- A name in lower case is a function below; any other is a Redis command. Guards come first.
-- Returns 1, or 0 if a guard failed and nothing was written.
local call = redis.call
local bucket, uid = ARGV[1], ARGV[2]
local user = bucket .. uid .. ':'
local account = KEYS[1]

-- A turn's mark is two keyed hashes: of the user's words, and of the whole exchange.
local MARK, HALF, REF = 20, 10, 16
local SHARERS = 64 -- conversations listed for one exchange
local DAY = '86400'

if (call('HGET', account, 'generation') or '') ~= ARGV[3] then return 0 end

local steps = {}

local function without(refs, ref)
  local at = refs:find(ref, 1, true)
  while at and at % REF ~= 1 do at = refs:find(ref, at + 1, true) end
  return at and refs:sub(1, at - 1) .. refs:sub(at + REF) or refs
end

-- Calls `act` with each exchange's field, once however often the exchange is repeated.
local function each_exchange(tag, marks, skipped, act)
  for at = 1, #marks, MARK do
    local mark = marks:sub(at, at + MARK - 1)
    if not skipped[mark] then
      skipped[mark] = true
      act(mark:sub(HALF + 1) .. tag)
    end
  end
end

local function unlink(ref, tag, marks, stays)
  each_exchange(tag, marks, stays or {}, function(field)
    local refs = without(call('HGET', user .. 'exchanges', field) or '', ref)
    if refs == '' then call('HDEL', user .. 'exchanges', field) else call('HSET', user .. 'exchanges', field, refs) end
  end)
end

local function link(ref, tag, marks)
  each_exchange(tag, marks, {}, function(field)
    if call('HSETNX', user .. 'exchanges', field, ref) == 1 then return end
    local others = without(call('HGET', user .. 'exchanges', field) or '', ref)
    call('HSET', user .. 'exchanges', field, ref .. others:sub(1, (SHARERS - 1) * REF))
  end)
end

local function keep_first(key, count)
  if count == 0 then call('DEL', key) else call('LTRIM', key, 0, count - 1) end
end

-- Notes turns as deleted from a scope, so that they are known when a client sends them again.
local function bury_marks(tag, marks, now)
  for at = 1, #marks, MARK do
    local said, exchange = marks:sub(at, at + HALF - 1), marks:sub(at + HALF, at + MARK - 1)
    call('HSET', user .. 'buried', said .. ':' .. tag, now, exchange .. ':' .. tag, now)
  end
end

-- For turns that were just unlinked. One that another conversation holds too, such as a shared opening, is not deleted.
local function bury_unshared(tag, marks, now)
  for at = 1, #marks, MARK do
    local mark = marks:sub(at, at + MARK - 1)
    if call('HEXISTS', user .. 'exchanges', mark:sub(HALF + 1) .. tag) == 0 then bury_marks(tag, mark, now) end
  end
end

-- Removes the later rounds of the turns from `first` through `last`. Each round starts with its turn's position.
local function drop_rounds(ref, first, last)
  local key = user .. 'r:' .. ref
  local rounds = call('LRANGE', key, 0, -1)
  if #rounds == 0 then return end
  for index, round in ipairs(rounds) do
    local position = tonumber(round:match('%d+'))
    if first <= position and position <= last then call('LSET', key, index - 1, '') end
  end
  call('LREM', key, 0, '')
end

local function unlink_text(ref)
  call('UNLINK', user .. 'c:' .. ref, user .. 't:' .. ref, user .. 'r:' .. ref, user .. 'v:' .. ref)
end

function steps.expect_number(key, field, value) return (call('HGET', key, field) or '0') == value end

function steps.expect_found(command, key, name) return call(command, key, name) ~= false end

local function head_has(ref, field, value)
  local head = call('HGET', user .. 'c:' .. ref, 'head')
  if not head then return value == '' end
  -- Quicker than decoding it. In a title, these quotes would be escaped.
  return head:match('"' .. field .. '":(%d+)') == value
end
steps.expect_head = head_has

function steps.register(app, name, created_at)
  local known = call('HGET', account, 'created_at')
  if not known or tonumber(created_at) < tonumber(known) then
    call('HSET', account, 'app', app, 'user', name, 'created_at', created_at)
    call('SADD', bucket .. 'users', uid)
  end
end

function steps.changed(ref)
  call('ZADD', user .. 'changed', call('HINCRBY', account, 'sequence', '1'), ref)
end

-- Puts an item on one of the user's lists of work, to be done at `at`. task_queue.py tells the rest.
function steps.list(list, task, item, at, policy)
  call('ZADD', user .. list, policy, at, item)
  if call('ZADD', bucket .. 'due', 'LT', 'CH', at, task) == 1 then
    -- Only a shortcut past the workers' next sweep, so an account that may not publish loses no turn by it.
    redis.pcall('PUBLISH', 'memstrata:due', task .. ' ' .. at)
  end
end

function steps.list_if_reworded(id, text, at)
  local known = call('HGET', user .. 'facts', id)
  if not known or cjson.decode(known).text ~= text then steps.list('unreviewed', uid .. ':review', id, at, 'LT') end
end

function steps.expect_progress(ref, summarised, extracted, modelled, failures, analysed)
  local known = cjson.decode(call('HGET', user .. 'c:' .. ref, 'progress') or '{}')
  return (known.summarised or 0) == tonumber(summarised) and (known.extracted or 0) == tonumber(extracted)
    and (known.modelled or 0) == tonumber(modelled) and (known.model_failures or 0) == tonumber(failures)
    and (known.analysed or 0) == tonumber(analysed)
end

function steps.put_head(ref, head, due_at)
  call('HSET', user .. 'c:' .. ref, 'head', head)
  steps.changed(ref)
  steps.list('pending', uid, ref, due_at, 'LT')
  call('ZADD', bucket .. 'fresh', 'NX', call('HGET', account, 'insights_at') or 0, uid)
end

-- `now` is 0 for a user who has none, and so is due again as soon as there are new messages.
function steps.insights_made(now, sequence)
  if not call('HGET', account, 'created_at') then return end
  if now == '0' then call('HDEL', account, 'insights_at') else call('HSET', account, 'insights_at', now) end
  if (call('HGET', account, 'sequence') or '0') == sequence then
    call('ZREM', bucket .. 'fresh', uid)
  else
    call('ZADD', bucket .. 'fresh', now, uid)
  end
end

function steps.settle(list, ref, revision, later)
  if head_has(ref, 'revision', revision) or head_has(ref, 'revision', '') then
    call('ZREM', user .. list, ref)
  else
    call('ZADD', user .. list, 'XX', 'GT', later, ref)
  end
end

-- Keeps `position` turns, and gives the conversation the marks of those that are pushed next.
-- With `buried_at`, the turns that go are deleted, not replaced.
function steps.splice(ref, tag, position, new_marks, updated_at, buried_at)
  local key = user .. 'c:' .. ref
  position = tonumber(position)
  local marks = call('HGET', key, 'marks')
  if not marks then
    marks = ''
    call('SADD', user .. 'scopes', tag)
    call('HINCRBY', user .. 'usage:' .. tag, 'conversations', 1)
  end
  local kept, replaced = marks:sub(1, position * MARK), marks:sub(position * MARK + 1)
  if replaced ~= '' then
    local stays = {}
    for at = 1, #kept, MARK do stays[kept:sub(at, at + MARK - 1)] = true end
    unlink(ref, tag, replaced, stays)
    if buried_at then bury_unshared(tag, replaced, buried_at) end
    keep_first(user .. 't:' .. ref, position)
    drop_rounds(ref, position, math.huge)
    keep_first(user .. 'v:' .. ref, position)
    local progress = call('HGET', key, 'progress')
    if progress then
      progress = cjson.decode(progress)
      for _, job in ipairs({ 'summarised', 'extracted', 'modelled', 'analysed' }) do
        progress[job] = math.min(progress[job] or 0, position)
      end
      for _, mark in ipairs({ 'role_from', 'off_record_from' }) do
        if type(progress[mark]) == 'number' and progress[mark] >= position then progress[mark] = nil end
      end
      call('HSET', key, 'progress', cjson.encode(progress))
    end
  end
  link(ref, tag, new_marks)
  call('HSET', key, 'marks', kept .. new_marks)
  call('HINCRBY', user .. 'usage:' .. tag, 'turns', (#new_marks - #replaced) / MARK)
  call('ZADD', user .. 'listed:' .. tag, updated_at, ref)
end

-- The turn's flags, which are its first number, say that it has rounds. codec.py has them.
function steps.add_round(ref, position, round)
  local key = user .. 't:' .. ref
  local turn = call('LINDEX', key, position)
  local flags, rest = (turn == '' and '[0,null,[]]' or turn):match('^%[(%d+)(.*)')
  if tonumber(flags) < 8 then call('LSET', key, position, '[' .. (flags + 8) .. rest) end
  call('RPUSH', user .. 'r:' .. ref, round)
end

-- The vectors of a turn that changed, and of those after it, are made again; an emptied turn just loses its own.
function steps.rewrite(ref, position, turn)
  local vectors = user .. 'v:' .. ref
  call('LSET', user .. 't:' .. ref, position, turn)
  drop_rounds(ref, tonumber(position), tonumber(position))
  if call('LLEN', vectors) > tonumber(position) then
    if turn == '' then call('LSET', vectors, position, '') else keep_first(vectors, tonumber(position)) end
  end
end

function steps.expect_vectors(ref, embedder, count)
  return (call('HGET', user .. 'c:' .. ref, 'embedder') or '') == embedder
    and call('LLEN', user .. 'v:' .. ref) >= tonumber(count)
end

-- Overwrites the values from `start` on. The list grows only if `grows` is 1.
function steps.set_vectors(ref, start, grows, ...)
  local key = user .. 'v:' .. ref
  local count = call('LLEN', key)
  for offset, value in ipairs({ ... }) do
    local at = start + offset - 1
    if at < count then call('LSET', key, at, value) elseif grows == '1' then call('RPUSH', key, value) end
  end
end

function steps.keep_vectors(ref, count)
  keep_first(user .. 'v:' .. ref, tonumber(count))
end

local marks_of = {}

function steps.bury(ref, tag, now, position)
  marks_of[ref] = marks_of[ref] or call('HGET', user .. 'c:' .. ref, 'marks') or ''
  bury_marks(tag, marks_of[ref]:sub(position * MARK + 1, (position + 1) * MARK), now)
end

function steps.drop(ref, tag, now)
  local marks = call('HGET', user .. 'c:' .. ref, 'marks')
  if not marks then return end
  unlink_text(ref)
  unlink(ref, tag, marks)
  bury_unshared(tag, marks, now)
  for _, index in ipairs({ 'changed', 'pending', 'unindexed', 'unmodelled', 'listed:' .. tag, 'recent:' .. tag }) do
    call('ZREM', user .. index, ref)
  end
  call('HINCRBY', user .. 'usage:' .. tag, 'conversations', -1)
  call('HINCRBY', user .. 'usage:' .. tag, 'turns', -#marks / MARK)
  call('HINCRBY', account, 'sequence', 1)
end

function steps.active(tag, day, today)
  local key = user .. 'usage:' .. tag
  if call('HSETNX', key, 'day:' .. day, '1') == 0 then return end
  for _, field in ipairs(call('HKEYS', key)) do
    if field:sub(1, 4) == 'day:' and tonumber(field:sub(5)) < today - 31 then call('HDEL', key, field) end
  end
end

function steps.used_model(tag, model)
  local key, field = user .. 'usage:' .. tag, 'model:' .. model
  if call('HEXISTS', key, field) == 1 or call('HLEN', key) < 64 then call('HINCRBY', key, field, '1') end
end

-- Frozen layers are shared, by digest, between conversations and debug records. An empty `layers` renews them.
function steps.keep_layers(name, layers, now, recorded)
  local texts, ages = user .. 'layers', user .. 'layer_ages'
  call('ZADD', ages, now, name)
  if layers ~= '' then
    call('HSET', texts, name, layers)
    local count = call('ZCARD', ages)
    local idle = math.min(count - recorded, call('ZCOUNT', ages, '-inf', now - 3600))
    local excess = math.max(idle, count - 1000)
    if excess > 0 then
      for _, old in ipairs(call('ZRANGE', ages, 0, excess - 1)) do call('HDEL', texts, old) end
      call('ZREMRANGEBYRANK', ages, 0, excess - 1)
    end
  end
  call('EXPIRE', texts, DAY)
  call('EXPIRE', ages, DAY)
end

-- A tool round without a reply has no guard on the head, and a newer turn may have pinned other layers.
function steps.pin(ref, revision, frozen)
  if head_has(ref, 'revision', revision) then call('HSET', user .. 'c:' .. ref, 'frozen', frozen) end
end

function steps.debug(record, limit)
  call('LPUSH', user .. 'debug', record)
  call('LTRIM', user .. 'debug', '0', limit - 1)
  call('EXPIRE', user .. 'debug', DAY)
end

-- Offers that were made before `oldest` go.
function steps.put_offers(ref, offers, oldest)
  local key = user .. 'offers'
  local known = call('HGETALL', key)
  for at = 1, #known, 2 do
    if cjson.decode(known[at + 1]).at < tonumber(oldest) then call('HDEL', key, known[at]) end
  end
  call('HSET', key, ref, offers)
end

-- Copies of text that are not worth searching: every deletion drops them whole.
function steps.drop_copies()
  call('UNLINK', user .. 'layers', user .. 'layer_ages', user .. 'debug', user .. 'offers')
end

function steps.erase_conversation(ref)
  unlink_text(ref)
  call('ZREM', user .. 'changed', ref)
end

function steps.erase(erasure)
  steps.drop_copies()
  for _, ref in ipairs(call('ZRANGE', user .. 'changed', 0, -1)) do unlink_text(ref) end
  for _, tag in ipairs(call('SMEMBERS', user .. 'scopes')) do
    call('UNLINK', user .. 'listed:' .. tag, user .. 'recent:' .. tag, user .. 'usage:' .. tag)
  end
  for _, name in ipairs({
    'facts', 'insights', 'dismissed', 'synced', 'exchanges', 'buried', 'changed', 'pending', 'scopes',
    'unindexed', 'unmodelled', 'unreviewed', 'untidied',
    'responses', 'response_ages', 'links',
    'reply_ids', 'granted_ids', 'taken_ids',
  }) do
    call('UNLINK', user .. name)
  end
  -- The counters go on, so that no cache or guard mistakes the new user for the old.
  local counters = call('HMGET', account, 'revision', 'sequence', 'epoch')
  call('DEL', account)
  call('HSET', account, 'erased', erasure, 'revision', counters[1] or 0, 'sequence', (counters[2] or 0) + 1, 'epoch', counters[3] or 0)
  call('SREM', bucket .. 'users', uid)
  call('ZREM', bucket .. 'due', uid)
  for _, index in ipairs({ 'fresh', 'oldest', 'oldest_verbatim' }) do call('ZREM', bucket .. index, uid) end
end

local at = 4
while at <= #ARGV do
  local last, name = at + 1 + tonumber(ARGV[at]), ARGV[at + 1]
  local step = steps[name]
  if not step then
    call(unpack(ARGV, at + 1, last))
  elseif step(unpack(ARGV, at + 2, last)) == false then
    return 0
  end
  at = last + 1
end
return 1
