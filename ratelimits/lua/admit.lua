-- Check a key's bucket and quota and its account's search allowance, then charge all of them or none.
--
-- KEYS[1]  the account's meters, a hash:
--            l:<key>, t:<key>   the bucket's level in millionths of a token, and when it was last charged
--                               (an unmetered route's own bucket has :<route> after the key)
--            q:<key>:<day>      requests on that UTC day
--            s:<day>, r:<day>   searches charged, and searches given back
--            b:<day>            bookings
--            window             the day and length that the next two were summed for
--            used, booked       searches and bookings in that window
--            grants             extra searches, as JSON pairs of an amount and the second it expires
--            ledger, counted    equal while b:<day> holds every booking, and grants every grant
-- KEYS[2]  a signed call's nonce, and KEYS[3] a hash that counts the nonces which no bucket paid for
-- ARGV     key id; the limits; requests to charge (0, 1, or 'check' for a dry run of 1); searches to charge
--          (0 or 1); :<route>, or '' for the key's own bucket and quota; the time in microseconds (Redis's
--          own when absent); the seconds for which to keep a nonce; and the most to keep unpaid for
--          The limits are seven packed doubles, which need no parsing: rate a second, burst, daily quota,
--          window in days, free searches in the window, searches per booking (-1 for no cap), enforce (0 or 1)
-- Returns  verdict, seconds to wait, bucket level, requests today, the time in seconds

local ADMITTED, RATE_LIMITED, QUOTA_SPENT, ALLOWANCE_SPENT, RECOUNT_BOOKINGS = 0, 1, 2, 3, 4
local REPLAYED = 5
local MILLION, DAY = 1000000, 86400

local meters, key = KEYS[1], ARGV[1]
local rate, burst, quota, days, free, cap, enforce = struct.unpack('<ddddddd', ARGV[2])
local capacity = burst * MILLION
local is_request, is_search = ARGV[3] ~= '0', ARGV[4] == '1'
local route, nonce, unpaid = ARGV[5], KEYS[2], KEYS[3]

-- A bucket bounds other nonces, but a storm of these could fill Redis. The two kinds are counted
-- apart, so that refused searches cannot leave another call open to replay.
local function keep_unpaid_nonce(kind)
  if redis.call('HINCRBY', unpaid, kind, 1) > tonumber(ARGV[8]) then
    redis.call('DEL', nonce)
  end
  redis.call('EXPIRE', unpaid, 600, 'NX')
end

local now = tonumber(ARGV[6])
if not now then
  local time = redis.call('TIME')
  now = time[1] * MILLION + time[2]
end
local second = math.floor(now / MILLION)
local today = math.floor(second / DAY)

local level_field, time_field = 'l:' .. key .. route, 't:' .. key .. route
local day_name = string.format('%d', today)
local quota_field, search_field = 'q:' .. key .. ':' .. day_name, 's:' .. day_name
local stored = redis.call('HMGET', meters, level_field, time_field, quota_field,
  search_field, 'window', 'used', 'booked')

local charged_at = tonumber(stored[2]) or now
local refill = math.floor(math.max(0, now - charged_at) * rate + 0.5)
local level = math.min(capacity, (tonumber(stored[1]) or capacity) + refill)
local requests = tonumber(stored[3]) or 0

if nonce and not redis.call('SET', nonce, 1, 'NX', 'EX', ARGV[7]) then
  return {REPLAYED, 0, level, requests, second}
end

local used, booked = tonumber(stored[6]), tonumber(stored[7])
local window = today * 1000 + days
if is_search and tonumber(stored[5]) ~= window then
  used, booked = 0, 0
  for day = today - days + 1, today do
    local daily = redis.call('HMGET', meters, 's:' .. day, 'r:' .. day, 'b:' .. day)
    used = used + (daily[1] or 0) - (daily[2] or 0)
    booked = booked + (daily[3] or 0)
  end
  redis.call('HSET', meters, 'window', window, 'used', used, 'booked', booked)
  redis.call('EXPIRE', meters, (days + 4) * DAY)
end

if enforce == 1 then
  local verdict, wait = ADMITTED, 0
  if is_request and route == '' and requests >= quota then
    verdict, wait = QUOTA_SPENT, DAY - second % DAY
  elseif is_search and cap >= 0 and used >= free + cap * booked then
    local ledger, counted, grants = unpack(redis.call('HMGET', meters, 'ledger', 'counted', 'grants'))
    if counted ~= (ledger or '0') then
      return {RECOUNT_BOOKINGS, 0, level, requests, second}
    end
    local allowance = free + cap * booked
    for _, grant in ipairs(cjson.decode(grants or '[]')) do
      if now < grant[2] * MILLION then
        allowance = allowance + grant[1]
      end
    end
    if used >= allowance then
      verdict, wait = ALLOWANCE_SPENT, DAY - second % DAY
    end
  end
  if is_request and level < MILLION then
    local until_token = math.ceil(((MILLION - level) / rate + math.max(0, charged_at - now)) / MILLION)
    if until_token > wait then
      verdict, wait = RATE_LIMITED, until_token
    end
  end
  if verdict ~= ADMITTED then
    if nonce then keep_unpaid_nonce('refused') end
    return {verdict, wait, level, requests, second}
  end
end

if ARGV[3] == '1' then
  level, charged_at = math.max(0, level - MILLION), math.max(now, charged_at)
  requests = route == '' and requests + 1 or requests
  -- Each command costs as much as all the arithmetic, so a search is charged in the same one.
  if route ~= '' then
    redis.call('HSET', meters, level_field, level, time_field, charged_at)
  elseif is_search then
    redis.call('HSET', meters, level_field, level, time_field, charged_at, quota_field, requests,
      search_field, (stored[4] or 0) + 1, 'used', used + 1)
    is_search = false
  else
    redis.call('HSET', meters, level_field, level, time_field, charged_at, quota_field, requests)
  end
  if requests <= 1 or route ~= '' then
    redis.call('EXPIRE', meters, (days + 4) * DAY)
  end
elseif nonce then
  keep_unpaid_nonce('uncharged')
end
if is_search then
  redis.call('HSET', meters, search_field, (stored[4] or 0) + 1, 'used', used + 1)
end
return {ADMITTED, 0, level, requests, second}
