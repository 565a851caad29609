-- KEYS: the head, item numbers, item ids, item changes, then each item's hash.
-- ARGV: the mode (put, patch or delete), the time now, then for each item its id and the fields to change.
-- Returns for each item 1 if it changed, 0 if it did not, and -1 if there is none to patch or delete.
local head, numbers, ids, changes, mode = KEYS[1], KEYS[2], KEYS[3], KEYS[4], ARGV[1]
local revision, count = tonumber(redis.call('HGET', head, 'revision') or 0), redis.call('HLEN', numbers)

-- What all items share is written once, at the end. Nothing before that may raise an error: Redis undoes no write.
local logged, new_numbers, new_ids, numbered = {}, {}, {}, {}
local function log_change(number)
  revision = revision + 1
  logged[#logged + 1], logged[#logged + 2] = string.format('%d', revision), number
end

local results, at = {}, 3
for place = 5, #KEYS do
  local key, id, following = KEYS[place], ARGV[at], at + 2 + 2 * ARGV[at + 1]
  local number = numbered[id] or redis.call('HGET', numbers, id)
  local is_bare = not number or mode == 'put' and redis.call('EXISTS', key) == 0
  local deleted = not is_bare and redis.call('HEXISTS', key, 'deleted') == 1
  if mode ~= 'put' and not number or mode == 'patch' and deleted then
    results[place - 4] = -1
  elseif is_bare then
    local fields = {'added', ARGV[2]}
    for field = at + 2, following - 1, 2 do
      if ARGV[field + 1] ~= '' then fields[#fields + 1], fields[#fields + 2] = ARGV[field], ARGV[field + 1] end
    end
    local changed = not number or #fields > 2
    if not number then
      number, count = string.format('%d', count), count + 1
      numbered[id], new_ids[#new_ids + 1] = number, id
      new_numbers[#new_numbers + 1], new_numbers[#new_numbers + 2] = id, number
    end
    if changed then
      redis.call('HSET', key, unpack(fields))
      log_change(number)
    end
    results[place - 4] = changed and 1 or 0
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
if #new_ids > 0 then
  redis.call('HSET', numbers, unpack(new_numbers))
  redis.call('RPUSH', ids, unpack(new_ids))
end
if #logged > 0 then
  redis.call('ZADD', changes, unpack(logged))
  redis.call('HSET', head, 'items', count, 'revision', revision)
end
return results
