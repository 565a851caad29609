-- Put before every script. The layout of a log is that of records.py.
local LOG_VERSION, HEADER, RECORD = 1, 20, 28

local function read_header(log)
  local version, count, serial, name = struct.unpack('<I4I4I4c8', log)
  if version ~= LOG_VERSION then error('a log has the unknown format ' .. version) end
  return count, serial, name
end

local function header(count, serial, name)
  return struct.pack('<I4I4I4c8', LOG_VERSION, count, serial, name)
end

-- APPEND would double the string's memory. An eighth of spare room, filled in place, keeps adding just as cheap.
local function spare_room(count) return string.rep('\0', RECORD * math.ceil(count / 8)) end

local function write_log(key, records, serial, name)
  local count = #records / RECORD
  redis.call('SET', key, header(count, serial, name) .. records .. spare_room(count))
end

-- Reads from ARGV[at] a count and that many pairs of field and value, where '' clears the field.
-- Returns whether the hash changed, and where the next argument is.
local function change_fields(key, at)
  local changed, last = false, at + 2 * ARGV[at]
  for field = at + 1, last, 2 do
    local name, value = ARGV[field], ARGV[field + 1]
    if (redis.call('HGET', key, name) or '') ~= value then
      changed = true
      if value == '' then redis.call('HDEL', key, name) else redis.call('HSET', key, name, value) end
    end
  end
  return changed, last + 1
end

