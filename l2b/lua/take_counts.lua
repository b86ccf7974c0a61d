-- Hand over an account's next batch of counts. It stays here until PostgreSQL is known to have it.
--
-- KEYS     the counts; the batch in transit
-- ARGV[1]  the last batch that PostgreSQL has committed
-- Returns  1 if the batch is an older one with more behind it, else 0; the batch as field and value pairs

local in_transit = tonumber(redis.call('HGET', KEYS[2], 'batch'))
if in_transit and in_transit > tonumber(ARGV[1]) then
  return {1, redis.call('HGETALL', KEYS[2])}
end
redis.call('DEL', KEYS[2])
if redis.call('EXISTS', KEYS[1]) == 1 then
  redis.call('RENAME', KEYS[1], KEYS[2])
end
return {0, redis.call('HGETALL', KEYS[2])}
