-- KEYS: the shard's users, counts, token owners and ended tokens, then all of the user's keys, starting with tokens and log.
-- ARGV: the user, and optionally the header that the log must still have. Returns 0 if it has another.
local start = redis.call('GETRANGE', KEYS[6], 0, HEADER - 1)
if ARGV[2] and ARGV[2] ~= start then return 0 end
if start ~= '' then redis.call('HINCRBY', KEYS[2], 'feedback', 0 - read_header(start)) end
for _, digest in ipairs(redis.call('HKEYS', KEYS[5])) do
  redis.call('HDEL', KEYS[3], digest)
  redis.call('HSET', KEYS[4], digest, '')
end
redis.call('ZREM', KEYS[1], ARGV[1])
redis.call('UNLINK', unpack(KEYS, 5))
return 1
