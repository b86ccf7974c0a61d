-- Return a search that did not succeed to the day it was charged on.
--
-- KEYS[1]  the account's meters (see admit.lua)
-- ARGV[1]  the day

local day = redis.call('HMGET', KEYS[1], 's:' .. ARGV[1], 'r:' .. ARGV[1])
-- Redis may have been emptied since the charge.
if tonumber(day[1] or 0) > tonumber(day[2] or 0) then
  redis.call('HINCRBY', KEYS[1], 'r:' .. ARGV[1], 1)
  redis.call('HDEL', KEYS[1], 'window')
end
