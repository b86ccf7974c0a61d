-- Change a store of results that has a budget of bytes. Whoever holds the most gives way, oldest first.
--
-- KEYS  heads, a hash: under a result's name its head, under name..'+' the sum of the ages at which it was
--       asked for, under name..'#' its place, and under 'load' the bytes in all
--       bodies, a hash; places, a sorted set in lexical order; loads, a sorted set of holders by their bytes
--       the time of the latest purge
-- ARGV  now, the budget, 1 to leave a quarter of Redis's memory free, then one of
--       'put', name, head, body, holder, the holder's most, weight, seconds to keep it, when its call began
--       'drop', names
--       'sweep'
-- Returns for put, 1 if it was kept, 0 if it has no room, -1 if it is purged; otherwise, 1 if there is more to drop
-- A place is a holder (16 bytes), a serial (12), an expiry time (10), a name (20) and a weight.

local heads, bodies, places, loads = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local now, budget, operation = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[4]
local load = tonumber(redis.call('HGET', heads, 'load')) or 0
local drops_left = 1000 -- so that no call stalls Redis

local function drop(place)
  if not place then return end
  local holder, name, weight = string.sub(place, 1, 16), string.sub(place, 39, 58), string.sub(place, 59)
  redis.call('HDEL', heads, name, name .. '+', name .. '#')
  redis.call('HDEL', bodies, name)
  redis.call('ZREM', places, place)
  if tonumber(redis.call('ZINCRBY', loads, -weight, holder)) <= 0 then redis.call('ZREM', loads, holder) end
  load, drops_left = load - weight, drops_left - 1
end

local function oldest(holder)
  return redis.call('ZRANGE', places, '[' .. holder, '(' .. holder .. '~', 'BYLEX', 'LIMIT', 0, 1)[1]
end

local function trim(holder, most)
  while drops_left > 0 do
    local place = oldest(holder)
    if not place then return end
    if tonumber(string.sub(place, 29, 38)) >= now
        and (load <= most or tonumber(redis.call('ZSCORE', loads, holder)) <= most) then return end
    drop(place)
  end
end

-- A user may lack INFO, and a host may have removed it.
if ARGV[3] == '1' and select(2, pcall(redis.acl_check_cmd, 'INFO', 'memory')) == true then
  local memory = redis.call('INFO', 'memory')
  local most = tonumber(string.match(memory, '\nmaxmemory:(%d+)')) or 0
  if most > 0 then
    budget = math.min(budget, load + 0.75 * most - string.match(memory, '\nused_memory:(%d+)'))
  end
end

local was_empty, is_kept = load == 0, false
if operation == 'put' then
  local name, holder, most, weight = ARGV[5], ARGV[8], tonumber(ARGV[9]), tonumber(ARGV[10])
  if tonumber(ARGV[12]) < (tonumber(redis.call('GET', KEYS[5])) or 0) then return -1 end
  drop(redis.call('HGET', heads, name .. '#'))
  trim(holder, most - weight)
  was_empty, is_kept = load == 0, weight <= math.min(most, budget)
  if is_kept then
    local serial = redis.call('HINCRBY', heads, 'serial', 1)
    local place = string.format('%s%012d%010d', holder, serial, math.ceil(now + ARGV[11])) .. name .. ARGV[10]
    redis.call('HSET', heads, name, ARGV[6], name .. '#', place)
    redis.call('HSET', bodies, name, ARGV[7])
    redis.call('ZADD', places, 0, place)
    redis.call('ZINCRBY', loads, weight, holder)
    load = load + weight
    if was_empty or redis.call('TTL', places) <= tonumber(ARGV[11]) then
      local seconds = math.max(ARGV[11] + 60, redis.call('TTL', heads))
      for position = 1, 4 do redis.call('EXPIRE', KEYS[position], seconds) end
    end
  end
elseif operation == 'drop' then
  for position = 5, #ARGV do drop(redis.call('HGET', heads, ARGV[position] .. '#')) end
else
  for _, holder in ipairs(redis.call('ZRANGE', loads, 0, -1)) do trim(holder, math.huge) end
end

while load > budget and drops_left > 0 do
  local holder = redis.call('ZRANGE', loads, -1, -1)[1]
  local place = holder and oldest(holder)
  if not place then break end
  drop(place)
end
if load > 0 then redis.call('HSET', heads, 'load', load) else redis.call('DEL', heads) end
if operation == 'put' then return is_kept and 1 or 0 end
return drops_left > 0 and 0 or 1
