-- Puts items into users' inboxes, each once, and never for a user who has been erased.
-- KEYS: for each user their shard's users, their inbox, its order, its unread part, their matches and channels.
-- ARGV: for each user their id, and a JSON list of [item, entry, alerts' names, time, whether it is read, story].
-- Returns the users who have channels to be told.
local AT_ONCE = 2000 -- `unpack` takes only a few thousand
local SAME_STORY = 3 * 86400 -- seconds, after which its link and title may well stand for something else

local function add_pair(members, score, member)
  members[#members + 1], members[#members + 2] = score, member
end

local function add_all(key, members)
  for at = 1, #members, AT_ONCE do
    redis.call('ZADD', key, unpack(members, at, math.min(at + AT_ONCE - 1, #members)))
  end
end

-- Each story that is noted clears a few old ones by chance, so their number stays in proportion to the recent ones.
local function forget_old_stories(matches, now)
  local sample = redis.call('HRANDFIELD', matches, '3', 'WITHVALUES')
  for at = 1, #sample, 2 do
    local field, time = sample[at], sample[at + 1]
    if field:sub(1, 6) == 'story:' and now - time > SAME_STORY then redis.call('HDEL', matches, field) end
  end
end

local function is_news(matches, story, names, time)
  local is_new = story == cjson.null
  for _, name in ipairs(is_new and {} or names) do
    local field = 'story:' .. story .. ':' .. name
    if time - tonumber(redis.call('HGET', matches, field) or 0) > SAME_STORY then
      is_new = true
      redis.call('HSET', matches, field, time)
      forget_old_stories(matches, time)
    end
  end
  return is_new
end

local to_tell = {}
for place = 0, #ARGV / 2 - 1 do
  local users, inbox, order, unread, matches, channels = unpack(KEYS, 6 * place + 1, 6 * place + 6)
  local user = ARGV[2 * place + 1]
  if redis.call('ZSCORE', users, user) then
    -- Tallied first: a write for every item and alert could keep the server from everybody else for seconds.
    local counts, times, serial = {}, {}, redis.call('HLEN', inbox)
    local ordered, waiting = {}, {}
    for _, delivery in ipairs(cjson.decode(ARGV[2 * place + 2])) do
      local item, entry, names, time, is_read, story = unpack(delivery)
      if is_news(matches, story, names, time) and redis.call('HSETNX', inbox, item, entry) == 1 then
        serial = serial + 1
        local score = string.format('%d', serial) -- as text, since Redis is slow to print a Lua number
        add_pair(ordered, score, item)
        if not is_read then add_pair(waiting, score, item) end
        for _, name in ipairs(names) do
          counts[name], times[name] = (counts[name] or 0) + 1, time
        end
      end
    end
    add_all(order, ordered)
    add_all(unread, waiting)
    for name, count in pairs(counts) do
      redis.call('HINCRBY', matches, 'count:' .. name, string.format('%d', count))
      redis.call('HSET', matches, 'last:' .. name, times[name])
    end
    if redis.call('EXISTS', channels) == 1 then to_tell[#to_tell + 1] = user end
  end
end
return to_tell
