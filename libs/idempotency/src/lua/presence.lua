--- @include "./prelude.lua"

-- Each caller is an expiring member of the call's set. The presence key outlives the last of them
-- by the grace period, so a call is abandoned exactly when that key is gone.
local function presence_key(id)
  return prefix .. "call:" .. id .. ":presence"
end

local function callers_key(id)
  return prefix .. "call:" .. id .. ":callers"
end

local function set_presence(id, ttl_ms)
  if ttl_ms > 0 then
    redis.call("SET", presence_key(id), 1, "PX", ttl_ms)
  else
    redis.call("DEL", presence_key(id))
  end
end

local function first_caller_arrives(id, caller, grace_ms)
  redis.call("ZADD", callers_key(id), now + policy.caller_ttl_ms, caller)
  set_presence(id, policy.caller_ttl_ms + grace_ms)
end

-- The caller counts as present for stay_ms more. Zero means that it has left.
local function caller_stays(id, caller, stay_ms, grace_ms)
  local callers = callers_key(id)
  redis.call("ZADD", callers, now + stay_ms, caller)
  redis.call("ZREMRANGEBYSCORE", callers, "-inf", now)
  local latest = redis.call("ZRANGE", callers, -1, -1, "WITHSCORES")[2]
  set_presence(id, (latest and latest - now or 0) + grace_ms)
end

-- How much longer the call is wanted, or nil if it is abandoned.
local function presence_ms(id)
  local ttl_ms = redis.call("PTTL", presence_key(id))
  return ttl_ms >= 0 and ttl_ms or nil
end

local function forget_presence(id)
  redis.call("DEL", presence_key(id), callers_key(id))
end
