--- @include "./deadlines.lua"
--- @include "@onetake/idempotency/lua/keys.lua"

local function usage_of(tenant, counter)
  return tonumber(redis.call("HGET", tenant_key(tenant, "usage"), counter)) or 0
end

-- Returns the new count. A counter at zero is removed, so an idle tenant leaves nothing behind.
local function add_usage(tenant, counter, amount)
  local usage = tenant_key(tenant, "usage")
  local count = redis.call("HINCRBY", usage, counter, amount)
  if count == 0 then
    redis.call("HDEL", usage, counter)
  end
  return count
end

local function subtract_usage(tenant, counter, amount)
  -- Lua would write a negated zero as "-0", which Redis refuses.
  return add_usage(tenant, counter, 0 - amount)
end

local function has_unread_answers_over(tenant, bytes)
  return usage_of(tenant, "unread_bytes") >= bytes
end

-- Keys expire by their own TTL. They are counted off in groups, which costs nothing for each key.
local function retain_counted_key(tenant, slot)
  retain_key(slot)
  local width_ms = math.min(60000, policy.retention_ms)
  local expires_at = math.ceil((now + policy.retention_ms) / width_ms) * width_ms
  if add_usage(tenant, "keys_until_" .. expires_at, 1) == 1 then
    schedule("keys", tenant .. " " .. expires_at, expires_at)
  end
end

local function count_off_keys(tenant, expires_at)
  local counter = "keys_until_" .. expires_at
  local count = usage_of(tenant, counter)
  subtract_usage(tenant, counter, count)
  subtract_usage(tenant, "keys", count)
end
