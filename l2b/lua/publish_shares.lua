-- Replace an account's shares of the contracts, and keep what each has saved up.
--
-- KEYS[1]  the shares, a hash. By carrier: searches a second or -1 for any number, the most that can be
--          saved up, what is saved up, when that was so, and when the share is too old to act on
-- ARGV     now, seconds to live, then each carrier with its rate and its most

local now, lifetime, before = tonumber(ARGV[1]), tonumber(ARGV[2]), {}
local stored = redis.call('HGETALL', KEYS[1])
for position = 1, #stored, 2 do
  before[stored[position]] = stored[position + 1]
end
redis.call('DEL', KEYS[1])
for position = 3, #ARGV, 3 do
  local carrier, rate, most = ARGV[position], tonumber(ARGV[position + 1]), tonumber(ARGV[position + 2])
  local saved = 0
  if before[carrier] then
    local old_rate, old_most, old_saved, at = struct.unpack('dddd', before[carrier])
    saved = old_rate < 0 and 0 or math.min(old_most, old_saved + old_rate * math.max(now - at, 0))
  end
  -- A share of several searches starts with one, so that the first after an evaluation is not refused.
  saved = math.min(most, most > 1 and math.max(saved, 1) or saved)
  redis.call('HSET', KEYS[1], carrier, struct.pack('ddddd', rate, most, saved, now, now + lifetime))
end
redis.call('EXPIRE', KEYS[1], lifetime)
