-- KEYS: name -> number, and optionally number -> name and the head. ARGV: the limit, the head's field, the names.
-- Returns the names' numbers, or nothing if they would pass the limit.
-- Gives a name the next number, unless it has one. Numbers count from 0 and are never used twice.
local function intern(numbers, names, name)
  local number = redis.call('HGET', numbers, name)
  if number then return tonumber(number) end
  number = redis.call('HLEN', numbers)
  redis.call('HSET', numbers, name, number)
  if names then redis.call('RPUSH', names, name) end
  return number
end

local total = redis.call('HLEN', KEYS[1])
if total + #ARGV - 2 > tonumber(ARGV[1]) then
  local new = 0
  for at = 3, #ARGV do new = new + 1 - redis.call('HEXISTS', KEYS[1], ARGV[at]) end
  if new > 0 and total + new > tonumber(ARGV[1]) then return false end
end
local numbers = {}
for at = 3, #ARGV do numbers[at - 2] = intern(KEYS[1], KEYS[2], ARGV[at]) end
if KEYS[3] then redis.call('HSET', KEYS[3], ARGV[2], redis.call('HLEN', KEYS[1])) end
return numbers
