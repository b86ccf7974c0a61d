-- Find results, and add their ages to those at which they have been asked for.
--
-- KEYS     the heads (see results.lua), each of which starts with 17 characters of time; the route's paces
-- ARGV     now, the market, then names
-- Returns  the route's pace, the market's rate, then for each name its head and the sum of ages

local found = redis.call('HMGET', KEYS[2], '', '@' .. ARGV[2])
for position = 3, #ARGV do
  local head, ages = redis.call('HGET', KEYS[1], ARGV[position]), false
  if head then
    local age = math.max(ARGV[1] - string.sub(head, 1, 17), 0)
    ages = redis.call('HINCRBYFLOAT', KEYS[1], ARGV[position] .. '+', age)
  end
  table.insert(found, head)
  table.insert(found, ages)
end
return found
