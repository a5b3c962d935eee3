-- What every script is given. Its opaque payloads follow, from ARGV[FIRST_PAYLOAD].
local prefix = KEYS[1]
local policy = cjson.decode(ARGV[1])
local input = cjson.decode(ARGV[2])
local FIRST_PAYLOAD = 3

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- Orders the events of one millisecond. Text, since Lua prints only 14 digits of a number.
local now_us = time[1] .. string.format("%06d", time[2])

-- A script's reply: a named outcome, then any opaque payloads.
local function reply(outcome, ...)
  return { cjson.encode(outcome), ... }
end

-- cjson would encode an empty list as an object, so it is left out.
local function listed(list)
  return #list > 0 and list or nil
end

local function read_record(key)
  local json = redis.call("GET", key)
  return json and cjson.decode(json) or nil
end
