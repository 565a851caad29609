-- Takes a token from a user. It ends in this shard, unless it has gone to another user of the same shard.
-- KEYS: as for set_token. ARGV: the user, the digest, and the shard that it has moved to, or '' if it is revoked.
redis.call('HDEL', KEYS[4], ARGV[2])
if redis.call('HGET', KEYS[2], ARGV[2]) == ARGV[1] then
  redis.call('HDEL', KEYS[2], ARGV[2])
  redis.call('HSET', KEYS[3], ARGV[2], ARGV[3])
end
