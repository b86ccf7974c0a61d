-- Replace an account's decisions, unless later ones got here first.
--
-- KEYS[1]  the decisions, a hash
-- ARGV     version, seconds to live, then fields and values

if tonumber(ARGV[1]) < tonumber(redis.call('HGET', KEYS[1], 'version') or 0) then
  return
end
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'version', ARGV[1])
for position = 3, #ARGV, 2 do
  redis.call('HSET', KEYS[1], ARGV[position], ARGV[position + 1])
end
redis.call('EXPIRE', KEYS[1], ARGV[2])
