-- Keep items in a hash of bounded size, dropping the oldest first.
--
-- KEYS     the items, a hash whose values start with ten digits of expiry time; their order, a sorted set
-- ARGV     now, seconds to keep these, the hash's size, 1 to measure it in bytes or 0 in items,
--          then names and values

local items, order = KEYS[1], KEYS[2]
local now, size, in_bytes = tonumber(ARGV[1]), tonumber(ARGV[3]), ARGV[4] == '1'
local expiry = string.format('%010d', now + ARGV[2])
local stored = redis.call('HMGET', items, 'load', 'serial')
local load, serial = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0

-- In bytes, an item also weighs what Redis spends on keeping it.
local function weight(name)
  local length = redis.call('HSTRLEN', items, name)
  if length == 0 then return 0 end
  return in_bytes and length + 200 or 1
end

for position = 5, #ARGV, 2 do
  local name = ARGV[position]
  load, serial = load - weight(name), serial + 1
  redis.call('HSET', items, name, expiry .. ARGV[position + 1])
  redis.call('ZADD', order, serial, name)
  load = load + weight(name)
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
  load = load - weight(oldest)
  redis.call('HDEL', items, oldest)
  redis.call('ZREM', order, oldest)
end

redis.call('HSET', items, 'load', load, 'serial', serial)
if redis.call('TTL', items) < tonumber(ARGV[2]) then
  redis.call('EXPIRE', items, ARGV[2])
end
redis.call('EXPIRE', order, redis.call('TTL', items))
