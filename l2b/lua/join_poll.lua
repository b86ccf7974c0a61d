-- Add a poll's carriers to its search, in one step, so that polls in flight together count each once.
--
-- KEYS     a bounded hash of searches (see bounded_put.lua). An item's first line is its carriers
-- ARGV     the search's digest, now, then the poll's carriers
-- Returns  the item as it was, or nil

local item = redis.call('HGET', KEYS[1], ARGV[1])
if not item or tonumber(string.sub(item, 1, 10)) < tonumber(ARGV[2]) then return false end

local counted, new = ' ' .. string.match(item, '[^\n]*', 11) .. ' ', ''
for position = 3, #ARGV do
  if not string.find(counted, ' ' .. ARGV[position] .. ' ', 1, true) then new = new .. ARGV[position] .. ' ' end
end
if new ~= '' then
  redis.call('HSET', KEYS[1], ARGV[1], string.sub(item, 1, 10) .. new .. string.sub(item, 11))
end
return item
