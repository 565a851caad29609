-- Replaces entries of an inbox by ones that name more alerts.
-- KEYS: the inbox, the user's matches. ARGV: for each item its id, its entry, the time, and the new alerts' names as JSON.
for at = 1, #ARGV, 4 do
  local item, entry, time, names = unpack(ARGV, at, at + 3)
  local old = redis.call('HGET', KEYS[1], item)
  if old and old ~= entry then
    redis.call('HSET', KEYS[1], item, entry)
    for _, name in ipairs(cjson.decode(names)) do
      redis.call('HINCRBY', KEYS[2], 'count:' .. name, '1')
      redis.call('HSETNX', KEYS[2], 'last:' .. name, time)
    end
  end
end
