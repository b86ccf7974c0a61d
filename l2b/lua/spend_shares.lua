-- Take a search out of an account's share of each contract that it would reach, or out of none.
--
-- KEYS[1]  the shares (see publish_shares.lua)
-- ARGV     now; the carriers that it would reach, each between spaces, or '' for all; the carriers on which
--          it may not be shed, likewise; 1 if the upstream can skip a carrier, so that the rest are spent;
--          1, or -1 to give a search back
-- Returns  the carriers on which the account has been warned; those of them on which it has no share left

local shares = redis.call('HGETALL', KEYS[1])
local now, warned, spent, changes, is_refused = tonumber(ARGV[1]), {}, {}, {}, false
local cost = tonumber(ARGV[5])
for position = 1, #shares, 2 do
  local carrier = shares[position]
  local word = ' ' .. carrier .. ' '
  local rate, most, saved, at, good_until = struct.unpack('ddddd', shares[position + 1])
  if now <= good_until and not string.find(ARGV[3], word, 1, true) then
    table.insert(warned, carrier)
    if rate >= 0 then
      local is_reached = ARGV[2] == '' or string.find(ARGV[2], word, 1, true)
      saved = math.min(most, saved + rate * math.max(now - at, 0))
      if saved < cost then
        table.insert(spent, carrier)
        is_refused = is_refused or (is_reached and ARGV[4] ~= '1')
      elseif is_reached then
        table.insert(changes, carrier)
        table.insert(changes, struct.pack('ddddd', rate, most, math.min(most, saved - cost), math.max(now, at), good_until))
      end
    end
  end
end
if #changes > 0 and not is_refused then
  redis.call('HSET', KEYS[1], unpack(changes))
end
return {table.concat(warned, ' '), table.concat(spent, ' ')}
