--- @include "./records.lua"

-- One sorted set holds the next moment at which anything must be looked at. See sweep.lua.
local DEADLINES = prefix .. "deadlines"
-- Longer than any command can be under way, so that a late copy finds what the first one left.
local LATE_COMMAND_MS = math.min(60000, policy.retention_ms)

local function schedule(kind, id, at)
  redis.call("ZADD", DEADLINES, at, kind .. " " .. id)
end

local function is_scheduled(kind, id)
  return redis.call("ZSCORE", DEADLINES, kind .. " " .. id) ~= false
end

local function unschedule(kind, id)
  redis.call("ZREM", DEADLINES, kind .. " " .. id)
end
