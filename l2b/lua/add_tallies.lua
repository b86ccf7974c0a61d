-- Add to rows of numbers.
--
-- KEYS[1]  a hash of packed doubles
-- ARGV     their format, the most rows, then names and values. Past the most, no new row is made

local format, has_room = ARGV[1], redis.call('HLEN', KEYS[1]) < tonumber(ARGV[2])
for position = 3, #ARGV, 2 do
  local stored = redis.call('HGET', KEYS[1], ARGV[position])
  if stored then
    local sums, more = {struct.unpack(format, stored)}, {struct.unpack(format, ARGV[position + 1])}
    for column = 1, #sums do sums[column] = sums[column] + more[column] end
    redis.call('HSET', KEYS[1], ARGV[position], struct.pack(format, unpack(sums)))
  elseif has_room then
    redis.call('HSET', KEYS[1], ARGV[position], ARGV[position + 1])
  end
end
redis.call('EXPIRE', KEYS[1], 86400)
