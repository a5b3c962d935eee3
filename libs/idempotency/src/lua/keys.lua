--- @include "./prelude.lua"

-- A key is stored under a digest, so that a long one costs no more than a short one.
local function key_slot(tenant, namespace, key)
  return prefix .. "key:" .. tenant .. ":" .. redis.sha1hex(namespace .. " " .. key):sub(1, 28)
end

-- Returns the fingerprint and the id that hold the key, and the answer kept in it, if any.
local function find_key(slot)
  local value = redis.call("GET", slot)
  if value then
    return value:match("^(%S+) (%S+) ?(.*)$")
  end
end

local function claim_key(slot, fingerprint, id, answer)
  assert(redis.call("SET", slot, fingerprint .. " " .. id .. (answer and " " .. answer or ""), "NX"))
end

-- Retention counts from the answer. Until then the key cannot expire.
local function retain_key(slot)
  redis.call("PEXPIRE", slot, policy.retention_ms)
end

-- Frees the key only while it still names that id.
local function free_key(slot, id)
  local _, holder = find_key(slot)
  if holder == id then
    redis.call("DEL", slot)
  end
end
