-- Everything that a turn needs, in one trip: the account, the conversation, and its frozen layers or else
-- the material to build them from. opening.py calls it.
-- ARGV: user prefix, scope tag, conversation ref or '', now, the layers' variant, how many recent conversations,
-- then probes, the most telling first. A probe is four values: the hash of an exchange, the hashes of the user's
-- words before and after it (or ''), and '1' if it is strict.
local call = redis.call
local user, tag, ref, now, variant, recent = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], tonumber(ARGV[6])
local MARK, HALF, REF = 20, 10, 16
-- Redis serves nobody else meanwhile, so the search ends after this many steps, with the best match so far.
-- A step is one occurrence of an exchange, or the reading of fifty turns' marks.
local steps_left = 30000

-- How well a conversation fits a probe, or 0. Taking one that goes on differently replaces its tail, which
-- is right for an edit and ruinous for a stranger; so that needs a probe that is not strict, and no sign against.
local function fit(marks, exchange, before, after, strict)
  local best, at = 0, marks:find(exchange, 1, true)
  steps_left = steps_left - 1 - #marks / (50 * MARK)
  while at do
    steps_left = steps_left - 1
    if at % MARK == HALF + 1 then
      local ends = at + HALF > #marks
      local agrees = before == '' or at < MARK or marks:sub(at - HALF - MARK, at - MARK - 1) == before
      local same_way = marks:sub(at + HALF, at + MARK - 1) == after and after ~= ''
      if ends or (agrees and (same_way or not strict)) then
        best = math.max(best, 1 + (agrees and 2 or 0) + (ends and 1 or 0))
      end
    end
    at = marks:find(exchange, at + 1, true)
  end
  return best
end

local function recognise()
  for at = 7, #ARGV, 4 do
    local refs = call('HGET', user .. 'exchanges', ARGV[at] .. tag) or ''
    local best, best_fit, best_time = nil, 0, 0
    for from = 1, #refs, REF do
      local each = refs:sub(from, from + REF - 1)
      local marks = call('HGET', user .. 'c:' .. each, 'marks') or ''
      local score = fit(marks, ARGV[at], ARGV[at + 1], ARGV[at + 2], ARGV[at + 3] == '1')
      if score > 0 and score >= best_fit then
        local time = #refs > REF and tonumber(call('ZSCORE', user .. 'listed:' .. tag, each)) or 0
        if score > best_fit or time > best_time then best, best_fit, best_time = each, score, time end
      end
      if steps_left < 0 then return best or '' end
    end
    if best then return best end
  end
  return ''
end

local account = call('HGETALL', KEYS[1])
if ref == '' then ref = recognise() end
local conversation = call('HMGET', user .. 'c:' .. ref, 'head', 'marks', 'frozen')

if conversation[3] then
  local name, epoch, good_until, made_for = conversation[3]:match('(%S+) (%S+) (%S+) (%S+)')
  if epoch == (call('HGET', KEYS[1], 'epoch') or '0') and now < tonumber(good_until) and made_for == variant then
    local layers = call('HGET', user .. 'layers', name)
    if layers then return { account, ref, conversation[1], conversation[2], name, layers } end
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
return { account, ref, conversation[1], conversation[2], false, material }
