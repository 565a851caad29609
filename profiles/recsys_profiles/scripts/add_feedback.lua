-- Adds records to users' logs, and returns how many were new.
-- KEYS: for each shard a receipt, of which the first stands for the whole call, its users and counts, its learners and
-- those of them who are stale, then for each user their log, notes and ids.
-- ARGV: the mode, the time now, a random name for new logs, the origin, then for each shard a count, and for each of
-- that many users their id, records, and notes by place as JSON, or '' for none.
--   add:    every event is new. A repeat of this very call finds its receipt.
--   add known: the same, with numbers from memory. Returns -1 if the shard is empty, as the store may be a new one.
--   import: the nth copy of an event is new only if the log has fewer than n. Ratings come one to an item and topic.
--           If the origin is 'export', a stored rating of the same time stands, since it can only have come later.
--   merge:  the records come from the log named as the origin, and keep its serials, so that none is taken twice.
local mode, now, random_name, merge_mark = ARGV[1], tonumber(ARGV[2]), ARGV[3], 'merged:' .. ARGV[4]
local SUBJECT, CONTENT, FEW = 8, 24, 16 -- the bytes of item, kind and topic; all but the serial; when to search
local NOTHING, HEADER_END = {}, string.format('%d', HEADER - 1) -- as text, since Redis is slow to print a Lua number
local call, pack, sub, byte, format = redis.call, struct.pack, string.sub, string.byte, string.format

local function is_rating(records, start)
  local low, high = byte(records, (start or 0) + 5, (start or 0) + 6)
  return low + high == 0
end

local function time_of(record) return (struct.unpack('<i8', record, 17)) end
local function serial_of(record) return (struct.unpack('<I4', record, CONTENT + 1)) end

local function search(log, count, subject)
  local at = log:find(subject, HEADER + 1, true)
  while at and at <= HEADER + count * RECORD do
    if (at - HEADER) % RECORD == 1 then return (at - HEADER - 1) / RECORD + 1 end
    at = log:find(subject, at + 1, true)
  end
end

local function without(records, places)
  table.sort(places)
  local kept, from = {}, 1
  for _, place in ipairs(places) do
    kept[#kept + 1], from = records:sub(from, (place - 1) * RECORD), place * RECORD + 1
  end
  return table.concat(kept) .. records:sub(from)
end

local function has_ratings(records)
  for at = 0, #records - 1, RECORD do
    if is_rating(records, at) then return true end
  end
end

local function numbered(records, serial)
  if #records == RECORD then return pack('<c24I4', records, serial + 1) end
  local parts = {}
  for place = 1, #records / RECORD do
    parts[place] = pack('<c24I4', sub(records, (place - 1) * RECORD + 1, place * RECORD), serial + place)
  end
  return table.concat(parts)
end

-- Returns those records that are new to the log, whose notes it stores, and the places of the ratings they replace.
local function sift(log, is_whole, new, notes, notes_key, ids_key)
  local size, count, serial = #new / RECORD, read_header(log)
  local added, replaced, rated, copies = {}, {}, {}, {}
  local function record_at(place)
    return added[place - count] or log:sub(HEADER + (place - 1) * RECORD + 1, HEADER + place * RECORD)
  end

  local indexed = is_whole and size > FEW or mode == 'import'
  for place = 1, indexed and count or 0 do
    local record = record_at(place)
    if is_rating(record) then
      rated[record:sub(1, SUBJECT)] = place
    elseif mode == 'import' then
      local content = record:sub(1, CONTENT)
      copies[content] = (copies[content] or 0) + 1
    end
  end

  -- A file can correct a rating under an id that is taken, if it is newer or the stored one has that id.
  local function is_correction(record, id)
    local place = is_rating(record) and rated[record:sub(1, SUBJECT)]
    if not place or place > count then return false end
    local old = record_at(place)
    local old_note = call('HGET', notes_key, serial_of(old))
    return time_of(record) > time_of(old) or old_note and cjson.decode(old_note).id == id
  end

  local merged = mode == 'merge' and tonumber(call('HGET', notes_key, merge_mark) or 0)
  for place = 1, size do
    local record = new:sub((place - 1) * RECORD + 1, place * RECORD)
    local note = notes ~= NOTHING and notes[tostring(place)] or NOTHING
    local content = record:sub(1, CONTENT)
    local take = not (merged and serial_of(record) <= merged)
    if take and note.id then
      take = call('SADD', ids_key, note.id) == 1 or mode == 'import' and is_correction(record, note.id)
    end
    if take and is_rating(record) then
      local subject = record:sub(1, SUBJECT)
      local old_place = rated[subject] or (not indexed and search(log, count, subject))
      if old_place then
        -- A rating dated after now, by a wrong clock, must not hold off every true one.
        local old = record_at(old_place)
        take = old:sub(1, CONTENT) ~= content and time_of(record) >= math.min(time_of(old), now)
          and not (ARGV[4] == 'export' and time_of(record) == time_of(old))
        if take then
          replaced[#replaced + 1] = old_place
          call('HDEL', notes_key, old_place > count and serial + old_place - count or serial_of(old))
        end
      end
      if take then rated[subject] = count + #added + 1 end
    elseif take and not note.id and (copies[content] or 0) > 0 then
      copies[content], take = copies[content] - 1, false
    end
    if take then
      added[#added + 1] = record
      if next(note) then call('HSET', notes_key, serial + #added, cjson.encode(note)) end
    end
  end
  if merged and size > 0 then
    call('HSET', notes_key, merge_mark, math.max(merged, serial_of(new:sub(-RECORD))))
  end
  return table.concat(added), replaced
end

-- Returns how many records were taken, and by how many the log grew.
local function add(users, user, log_key, notes_key, ids_key, new, notes)
  -- Bringing a log into Lua takes time by its length, and new events need nothing from it but the header.
  local is_whole = mode == 'import' or has_ratings(new)
  local log = is_whole and (call('GET', log_key) or '') or call('GETRANGE', log_key, '0', HEADER_END)
  if log == '' then
    call('ZADD', users, 'NX', 0, user)
    if mode == 'import' and notes == NOTHING then
      write_log(log_key, new, #new / RECORD, random_name)
      return #new / RECORD, #new / RECORD
    end
    log, is_whole = header(0, 0, random_name), true
  end
  local replaced, count, serial, name = NOTHING, read_header(log)
  if is_whole or notes ~= NOTHING or mode == 'merge' then
    new, replaced = sift(log, is_whole, new, notes, notes_key, ids_key)
  end

  local size, used, tail = #new / RECORD, HEADER + count * RECORD, numbered(new, serial)
  if #replaced > 0 or is_whole and used + #tail > #log then
    write_log(log_key, without(sub(log, HEADER + 1, used) .. tail, replaced), serial + size, name)
  elseif size > 0 then
    call('SETRANGE', log_key, '0', header(count + size, serial + size, name))
    if call('SETRANGE', log_key, format('%d', used), tail) == used + #tail then
      call('APPEND', log_key, spare_room(count + size))
      -- Growing has doubled the string's memory. A copy onto itself gives that back, and never passes through Lua.
      call('BITOP', 'OR', log_key, log_key)
    end
  end
  return size, size - #replaced
end

-- The shard's keys start at KEYS[key], and its first user at ARGV[at].
local function add_to_shard(key, at, count)
  local users, counts, learners, stale = unpack(KEYS, key + 1, key + 4)
  local taken, growth = 0, 0
  local has_learners = count == 1 or call('EXISTS', learners) == 1 -- for one user, not worth asking
  for own = key + 5, key + 4 + 3 * count, 3 do
    local user, notes = ARGV[at], ARGV[at + 2] == '' and NOTHING or cjson.decode(ARGV[at + 2])
    local new, grown = add(users, user, KEYS[own], KEYS[own + 1], KEYS[own + 2], ARGV[at + 1], notes)
    taken, growth, at = taken + new, growth + grown, at + 3
    if new > 0 and has_learners and call('SISMEMBER', learners, user) == 1 then call('HINCRBY', stale, user, '1') end
  end
  if growth ~= 0 then call('HINCRBY', counts, 'feedback', format('%d', growth)) end
  return taken
end

-- The receipt says how far the call came, so a repeat of one that failed halfway goes on from there.
local receipt, taken, key, at = sub(mode, 1, 3) == 'add' and KEYS[1], 0, 1, 5
local progress = receipt and call('GET', receipt)
if progress then
  taken, key, at = struct.unpack('<I4I4I4', progress)
elseif mode == 'add known' and call('EXISTS', KEYS[3]) == 0 then
  return -1
end
local is_done, fault = pcall(function()
  while KEYS[key] do
    local count = tonumber(ARGV[at])
    taken, key, at = taken + add_to_shard(key, at + 1, count), key + 5 + 3 * count, at + 1 + 3 * count
  end
end)
if receipt then call('SET', receipt, pack('<I4I4I4', taken, key, at), 'EX', '60') end
if not is_done then error(fault) end
return taken
