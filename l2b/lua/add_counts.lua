-- Add a worker's counts to an account's, once, however often they are sent.
--
-- KEYS     the counts, a hash; the number of this worker's last flush
-- ARGV     the number of this flush, seconds to keep counts, then fields and amounts

if tonumber(ARGV[1]) <= tonumber(redis.call('GET', KEYS[2]) or 0) then
  return
end
redis.call('SET', KEYS[2], ARGV[1], 'EX', ARGV[2])

-- A batch is numbered at birth, so a copy that a failover brings back is known for what it is.
local time = redis.call('TIME')
redis.call('HSETNX', KEYS[1], 'batch', time[1] * 1000000 + time[2])
for position = 3, #ARGV, 2 do
  redis.call('HINCRBY', KEYS[1], ARGV[position], ARGV[position + 1])
end
redis.call('EXPIRE', KEYS[1], ARGV[2])
