-- Bring an account's meters up to what PostgreSQL knows. Running it again changes nothing.
--
-- KEYS[1]  the account's meters (see admit.lua)
-- ARGV     recorded counters as JSON, booking fields as JSON, the ledger version those were counted at,
--          the oldest day to keep, seconds to live, grants as JSON
-- Returns  the meters, as field and value pairs

local meters, oldest = KEYS[1], tonumber(ARGV[4])

-- Meters that were never restored began at zero after the record was written, so the two add up.
local is_fresh = redis.call('HSETNX', meters, 'restored', 1) == 1
for field, recorded in pairs(cjson.decode(ARGV[1])) do
  local present = tonumber(redis.call('HGET', meters, field)) or 0
  if is_fresh then
    redis.call('HSET', meters, field, present + recorded)
  elseif recorded > present then
    redis.call('HSET', meters, field, recorded)
  end
end

redis.call('HDEL', meters, 'grants')
local result = redis.call('HGETALL', meters)
for position = 1, #result, 2 do
  local kind, day = string.match(result[position], '^([qsrb]):.-(%d+)$')
  if kind == 'b' or (kind and tonumber(day) < oldest) then
    redis.call('HDEL', meters, result[position])
  end
end
for field, bookings in pairs(cjson.decode(ARGV[2])) do
  redis.call('HSET', meters, field, bookings)
end
redis.call('HSET', meters, 'counted', ARGV[3], 'grants', ARGV[6])
redis.call('HDEL', meters, 'window')
redis.call('EXPIRE', meters, ARGV[5])
return result
