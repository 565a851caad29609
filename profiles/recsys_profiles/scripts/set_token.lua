-- KEYS: the shard's users, token owners and ended tokens, the user's tokens.
-- ARGV: the user, the digest, its details, and optionally 'only if known' or 'only if never met'.
if ARGV[4] == 'only if known' and redis.call('HEXISTS', KEYS[4], ARGV[2]) == 0 then return end
if ARGV[4] == 'only if never met' then
  if redis.call('HEXISTS', KEYS[2], ARGV[2]) + redis.call('HEXISTS', KEYS[3], ARGV[2]) > 0 then return end
end
redis.call('ZADD', KEYS[1], 'NX', 0, ARGV[1])
redis.call('HSET', KEYS[2], ARGV[2], ARGV[1])
redis.call('HDEL', KEYS[3], ARGV[2])
redis.call('HSET', KEYS[4], ARGV[2], ARGV[3])
