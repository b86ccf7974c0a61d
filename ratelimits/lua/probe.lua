#!lua
-- Do nothing. Redis refuses a script that begins so whenever it would refuse a write: when it is full,
-- is a replica, cannot save, or has too few replicas.
--
-- KEYS[1]  any key, which chooses the server on a cluster

return 1
