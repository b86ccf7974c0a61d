-- Spend a signed call's nonce and run admit.lua. A call whose nonce was spent before is charged nothing.
--
-- KEYS     those of admit.lua, the nonce, and a hash that counts the nonces which no limit paid for
-- ARGV     those of admit.lua, the seconds for which to keep the nonce, and the most to keep unpaid for
-- Returns  what admit.lua does, with REPLAYED as one more verdict

local ADMITTED, REPLAYED = 0, -1
local REQUESTS_TO_CHARGE, SEARCHES_TO_CHARGE = 3, 4
local COUNTING_SECONDS = 600

local nonce, unpaid = KEYS[#KEYS - 1], KEYS[#KEYS]
local most_unpaid = tonumber(table.remove(ARGV))
local seconds = table.remove(ARGV)

if not redis.call('SET', nonce, 1, 'NX', 'EX', seconds) then
  ARGV[REQUESTS_TO_CHARGE], ARGV[SEARCHES_TO_CHARGE] = '0', '0'
  local admission = admit()
  admission[1] = REPLAYED
  return admission
end

-- The rate limit bounds other nonces, but a storm of these could fill Redis. The two kinds are
-- counted apart, so that refused searches cannot leave a payment open to replay.
local admission = admit()
local kind = admission[1] ~= ADMITTED and 'refused' or ARGV[REQUESTS_TO_CHARGE] == '0' and 'unmetered'
if kind then
  if redis.call('HINCRBY', unpaid, kind, 1) > most_unpaid then
    redis.call('DEL', nonce)
  end
  redis.call('EXPIRE', unpaid, COUNTING_SECONDS, 'NX')
end
return admission
