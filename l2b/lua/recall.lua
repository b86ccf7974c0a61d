-- Find the carrier of a token, and the decision for that carrier, in one step.
--
-- KEYS     two bounded hashes of tokens (see bounded_put.lua); the decisions
-- ARGV     the token's digest, now, the carrier to assume if the token is unknown, the action
-- Returns  the token's carrier or '', the decision or nil

local carrier = ''
for hash = 1, 2 do
  local item = redis.call('HGET', KEYS[hash], ARGV[1])
  if item and tonumber(string.sub(item, 1, 10)) >= tonumber(ARGV[2]) then
    carrier = string.sub(item, 11)
    break
  end
end
return {carrier, redis.call('HGET', KEYS[3], (carrier ~= '' and carrier or ARGV[3]) .. ':' .. ARGV[4])}
