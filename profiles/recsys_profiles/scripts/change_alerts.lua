-- KEYS: the head, the routing state, the alerts, their queries, their interests, the log of changes, then for each
-- alert its user's index. ARGV: for each alert its name, its record or '' to delete it, its compiled query or '', and
-- the `since` that it brings from another user, or ''.
-- An alert is for the items that change after it was made, or after it was last paused.
local head, state, alerts, queries, interests, changes = unpack(KEYS)
local now = tonumber(redis.call('HGET', head, 'revision') or 0)
if redis.call('EXISTS', alerts) == 0 then redis.call('HSET', state, 'routed', now) end
for place = 7, #KEYS do
  local name, record, query, brought = unpack(ARGV, 4 * (place - 7) + 1, 4 * (place - 6))
  local number = redis.call('HGET', KEYS[place], name)
  if record ~= '' then
    local old = number and redis.call('HGET', alerts, number)
    local since = old and not cjson.decode(old).paused and cjson.decode(old).since or now
    since = math.min(since, tonumber(brought) or since)
    number = number or redis.call('HINCRBY', state, 'numbers', 1)
    redis.call('HSET', KEYS[place], name, number)
    redis.call('HSET', alerts, number, string.format('{"since":%d,', since) .. record:sub(2))
    if query == '' then redis.call('HDEL', queries, number) else redis.call('HSET', queries, number, query) end
  elseif number then
    redis.call('HDEL', KEYS[place], name)
    for _, key in ipairs({alerts, queries, interests}) do redis.call('HDEL', key, number) end
  end
  if number then redis.call('ZADD', changes, redis.call('HINCRBY', state, 'revision', 1), number) end
end
