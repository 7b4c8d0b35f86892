-- Everything that a turn needs, in one trip: the account, the conversation, and its frozen layers or else
-- the material to build them from. turn_state.py calls it.
-- ARGV: user prefix, scope tag, conversation ref or '', now, the layers' variant, how many recent conversations,
-- the app's tag, then probes, the most telling first. A probe is four values: the hash of an exchange, the hashes of
-- the user's words before and after it (or ''), and '1' if it is strict.
local call = redis.call
local user, tag, ref, now, variant, recent = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], tonumber(ARGV[6])
local MARK, HALF, REF = 20, 10, 16
-- Redis serves nobody else meanwhile, so the search ends after this many steps, with the best match so far.
-- A step is one occurrence of an exchange, or the reading of fifty turns' marks.
local steps_left = 30000

-- The client has named it, so a request without an id does not continue it. codec.py has the same rule.
local GENERATED = '^{"id":"conv_' .. ('[0-9a-f]'):rep(16) .. '"'
local function is_named(head)
  return not head:find(GENERATED) or head:find('"named":true', 1, true)
end

-- How well a conversation fits a probe: 3 if it ends there; 2 if only its last turn follows, with the request's next
-- words; 1 if only its last turn follows, with other words; 0 if it goes on further. False if it lacks the exchange
-- after the same words. divergence.py decides whether that last turn is replaced.
local function fit(marks, exchange, before, after, strict)
  local best, at = false, marks:find(exchange, 1, true)
  steps_left = steps_left - 1 - #marks / (50 * MARK)
  while at do
    steps_left = steps_left - 1
    local agrees = before == '' or at < MARK or marks:sub(at - HALF - MARK, at - MARK - 1) == before
    if at % MARK == HALF + 1 and agrees then
      local following = (#marks - at - HALF + 1) / MARK
      local same_words = after ~= '' and marks:sub(at + HALF, at + MARK - 1) == after
      local score = 0
      if following == 0 then
        score = 3
      elseif following == 1 then
        score = same_words and 2 or (strict and 0 or 1)
      end
      best = math.max(best or 0, score)
    end
    at = marks:find(exchange, at + 1, true)
  end
  return best
end

-- Returns the conversation that fits best, the newest among equals, and 1 if it has no rival.
local function recognise()
  for at = 8, #ARGV, 4 do
    local refs = call('HGET', user .. 'exchanges', ARGV[at] .. tag) or ''
    local best, best_fit, best_time, equals, holders = nil, 0, 0, 0, 0
    for from = 1, #refs, REF do
      local each = refs:sub(from, from + REF - 1)
      local head, marks = unpack(call('HMGET', user .. 'c:' .. each, 'head', 'marks'))
      local score = marks and fit(marks, ARGV[at], ARGV[at + 1], ARGV[at + 2], ARGV[at + 3] == '1')
      if score then holders = holders + 1 end
      if score and score > 0 and score >= best_fit and not is_named(head) then
        local time = #refs > REF and tonumber(call('ZSCORE', user .. 'listed:' .. tag, each)) or 0
        equals = score > best_fit and 1 or equals + 1
        if score > best_fit or time > best_time then best, best_fit, best_time = each, score, time end
      end
      if steps_left < 0 then return best or '', 0 end
    end
    if best then return best, (holders == 1 or (best_fit > 1 and equals == 1)) and 1 or 0 end
  end
  return '', 0
end

local account = call('HGETALL', KEYS[1])
local has_teams = call('SISMEMBER', user:match('^.-}:') .. 'team_apps', ARGV[7])
local alone = 1
if ref == '' then ref, alone = recognise() end
local conversation = call('HMGET', user .. 'c:' .. ref, 'head', 'marks', 'frozen')

if conversation[3] then
  local name, epoch, good_until, made_for = conversation[3]:match('(%S+) (%S+) (%S+) (%S+)')
  if epoch == (call('HGET', KEYS[1], 'epoch') or '0') and now < tonumber(good_until) and made_for == variant then
    local layers = call('HGET', user .. 'layers', name)
    if layers then return { account, ref, alone, conversation[1], conversation[2], name, layers, has_teams } end
  end
end

local usage, others = {}, {}
for _, each_tag in ipairs(tag == '' and { '' } or { tag, '' }) do
  usage[#usage + 1] = call('HGETALL', user .. 'usage:' .. each_tag)
  for _, each in ipairs(call('ZRANGE', user .. 'recent:' .. each_tag, 0, recent, 'REV')) do
    if each ~= ref and #others < recent then
      others[#others + 1] = { each, unpack(call('HMGET', user .. 'c:' .. each, 'head', 'summary')) }
    end
  end
end
local material = { call('HVALS', user .. 'facts'), call('HVALS', user .. 'insights'), others, usage }
return { account, ref, alone, conversation[1], conversation[2], false, material, has_teams }
