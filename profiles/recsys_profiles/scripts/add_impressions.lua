-- Adds lists to what users were shown. A repeat adds copies, which count as the same occasion.
-- KEYS: for each user their shard's users, their log and impressions.
-- ARGV: the time now, the seconds and the number of lists to keep, then for each user their id, the name that their
-- log had ('' for no log), a count and that many packed lists.
local now, seconds, most, at = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3]), 4
local NAME_START, NAME_END = string.format('%d', HEADER - 8), string.format('%d', HEADER - 1)
for place = 1, #KEYS, 3 do
  local users, log, shown = unpack(KEYS, place, place + 2)
  local name, last = ARGV[at + 1], at + 2 + ARGV[at + 2]
  -- A user who was erased and has come back has a log with another name.
  local is_there = name == '' and redis.call('ZSCORE', users, ARGV[at])
    or name ~= '' and redis.call('GETRANGE', log, NAME_START, NAME_END) == name
  if is_there then
    if redis.call('RPUSH', shown, unpack(ARGV, at + 3, last)) > most then redis.call('LTRIM', shown, -most, -1) end
    redis.call('EXPIRE', shown, seconds)
    local oldest = redis.call('LINDEX', shown, '0')
    while oldest and struct.unpack('<I4', oldest) < now - seconds do
      redis.call('LPOP', shown)
      oldest = redis.call('LINDEX', shown, '0')
    end
  end
  at = last + 1
end
