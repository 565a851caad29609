-- KEYS: the head, item numbers, item ids, item changes, then each item's hash.
-- ARGV: the mode (put, patch or delete), the time now, then for each item its id and the fields to change.
-- Returns for each item 1 if it changed, 0 if it did not, and -1 if there is none to patch or delete.
local head, numbers, ids, changes, mode = KEYS[1], KEYS[2], KEYS[3], KEYS[4], ARGV[1]
local function log_change(number) redis.call('ZADD', changes, redis.call('HINCRBY', head, 'revision', 1), number) end

local results, at = {}, 3
for place = 5, #KEYS do
  local key, id, following = KEYS[place], ARGV[at], at + 2 + 2 * ARGV[at + 1]
  local number = redis.call('HGET', numbers, id)
  local deleted = number and redis.call('HEXISTS', key, 'deleted') == 1
  if mode ~= 'put' and not number or mode == 'patch' and deleted then
    results[place - 4] = -1
  elseif not number then
    local fields = {'added', ARGV[2]}
    for field = at + 2, following - 1, 2 do
      if ARGV[field + 1] ~= '' then fields[#fields + 1], fields[#fields + 2] = ARGV[field], ARGV[field + 1] end
    end
    redis.call('HSET', key, unpack(fields))
    log_change(intern(numbers, ids, id))
    results[place - 4] = 1
  else
    if deleted ~= (mode == 'delete') then
      redis.call('DEL', key)
      redis.call('HINCRBY', head, 'deleted', deleted and -1 or 1)
    end
    local changed = change_fields(key, at + 1) or deleted and mode == 'put'
    if changed then
      if mode ~= 'delete' then redis.call('HSETNX', key, 'added', ARGV[2]) end
      log_change(number)
    end
    results[place - 4] = changed and 1 or 0
  end
  at = following
end
redis.call('HSET', head, 'items', redis.call('HLEN', numbers))
return results
