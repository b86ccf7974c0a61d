-- Empty a hash, and return what it held.

local held = redis.call('HGETALL', KEYS[1])
redis.call('DEL', KEYS[1])
return held
