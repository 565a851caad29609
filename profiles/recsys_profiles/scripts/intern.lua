-- KEYS: name -> number, and optionally number -> name and the head. ARGV: the limit, the head's field, the names.
-- Returns the names' numbers, or nothing if they would pass the limit.
-- Numbers count from 0 and are never used twice.
local total = redis.call('HLEN', KEYS[1])
if total + #ARGV - 2 > tonumber(ARGV[1]) then
  local new = 0
  for at = 3, #ARGV do new = new + 1 - redis.call('HEXISTS', KEYS[1], ARGV[at]) end
  if new > 0 and total + new > tonumber(ARGV[1]) then return false end
end
local numbers = {}
for at = 3, #ARGV do
  local number = redis.call('HGET', KEYS[1], ARGV[at])
  if not number then
    number, total = string.format('%d', total), total + 1
    redis.call('HSET', KEYS[1], ARGV[at], number)
    if KEYS[2] then redis.call('RPUSH', KEYS[2], ARGV[at]) end
  end
  numbers[at - 2] = tonumber(number)
end
if KEYS[3] then redis.call('HSET', KEYS[3], ARGV[2], total) end
return numbers
