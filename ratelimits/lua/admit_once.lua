-- Spend a signed call's nonce and run admit.lua. A call whose nonce was spent before is charged nothing.
--
-- KEYS     those of admit.lua, then the nonce
-- ARGV     those of admit.lua, then the seconds for which to remember the nonce
-- Returns  what admit.lua does, with REPLAYED as one more verdict

local REPLAYED = -1
local REQUESTS_TO_CHARGE, SEARCHES_TO_CHARGE = 9, 10

if redis.call('SET', KEYS[#KEYS], 1, 'NX', 'EX', table.remove(ARGV)) then
  return admit()
end
ARGV[REQUESTS_TO_CHARGE], ARGV[SEARCHES_TO_CHARGE] = '0', '0'
local admission = admit()
admission[1] = REPLAYED
return admission
