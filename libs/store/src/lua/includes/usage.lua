--- @include "./counters.lua"
--- @include "./deadlines.lua"
--- @include "@onetake/idempotency/lua/keys.lua"

local function usage_of(tenant, counter)
  return count_of(tenant_key(tenant, "usage"), counter)
end

local function add_usage(tenant, counter, amount)
  add_to_count(tenant_key(tenant, "usage"), counter, amount)
end

local function has_unread_answers_over(tenant, bytes)
  return usage_of(tenant, "unread_bytes") >= bytes
end

-- Keys expire by their own TTL. They are counted off in groups, which costs nothing for each key.
local function retain_counted_key(tenant, slot)
  retain_key(slot)
  local width_ms = math.min(60000, policy.retention_ms)
  local expires_at = math.ceil((now + policy.retention_ms) / width_ms) * width_ms
  local counter = "keys_until_" .. expires_at
  if usage_of(tenant, counter) == 0 then
    schedule("keys", tenant .. " " .. expires_at, expires_at)
  end
  add_usage(tenant, counter, 1)
end

local function count_off_keys(tenant, expires_at)
  local counter = "keys_until_" .. expires_at
  local count = usage_of(tenant, counter)
  add_usage(tenant, counter, -count)
  add_usage(tenant, "keys", -count)
end
