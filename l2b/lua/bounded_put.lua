-- Keep items in a hash of bounded size, dropping the oldest first.
--
-- KEYS     the items, a hash whose values start with ten digits of expiry time; their order, a sorted set
-- ARGV     now, seconds to keep these, the most items, then names and values

local items, order = KEYS[1], KEYS[2]
local now, size = tonumber(ARGV[1]), tonumber(ARGV[3])
local expiry = string.format('%010d', now + ARGV[2])
local stored = redis.call('HMGET', items, 'load', 'serial')
local load, serial = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0

for position = 4, #ARGV, 2 do
  local name = ARGV[position]
  load, serial = load + redis.call('HSET', items, name, expiry .. ARGV[position + 1]), serial + 1
  redis.call('ZADD', order, serial, name)
end

-- Expired items go a few at a time, so that no call stalls Redis.
local expired_to_drop = #ARGV
while true do
  local oldest = redis.call('ZRANGE', order, 0, 0)[1]
  if not oldest then break end
  if load <= size then
    local value = redis.call('HGET', items, oldest)
    if expired_to_drop == 0 or (value and tonumber(string.sub(value, 1, 10)) >= now) then break end
    expired_to_drop = expired_to_drop - 1
  end
  load = load - redis.call('HDEL', items, oldest)
  redis.call('ZREM', order, oldest)
end

redis.call('HSET', items, 'load', load, 'serial', serial)
if redis.call('TTL', items) < tonumber(ARGV[2]) then
  redis.call('EXPIRE', items, ARGV[2])
end
redis.call('EXPIRE', order, redis.call('TTL', items))
