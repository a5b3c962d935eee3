--- @include "./usage.lua"

-- The backlog is the work that needs a slot: throwaway calls, and sessions that have a queued call
-- but no owner. Each tenant has a line in each class. Tenants take turns, and callers who wait go first.
local CLASSES = { "waiting", "async" }
-- Kept apart from the lines, or a tenant could get to the front by letting its line run empty.
local LAST_TURNS = prefix .. "last-turns"

local function line_key(class, tenant)
  return tenant_key(tenant, "backlog:" .. class)
end

local function turns_key(class)
  return prefix .. "turns:" .. class
end

local function join_backlog(class, tenant, id, position)
  redis.call("ZADD", line_key(class, tenant), "NX", position or now_us, id)
  redis.call("ZADD", turns_key(class), "NX", redis.call("HGET", LAST_TURNS, tenant) or 0, tenant)
end

local function leave_backlog(class, tenant, id)
  local line = line_key(class, tenant)
  if redis.call("ZREM", line, id) == 1 and redis.call("EXISTS", line) == 0 then
    redis.call("ZREM", turns_key(class), tenant)
  end
end

-- Asynchronous calls wait while their tenant's unread answers fill its storage.
local function is_held_back(class, tenant)
  return class == "async" and has_unread_answers_over(tenant, policy.answer_bytes)
end

-- Returns the id whose turn it is, and sends its tenant to the back.
local function take_turn()
  for _, class in ipairs(CLASSES) do
    for _, tenant in ipairs(redis.call("ZRANGE", turns_key(class), 0, -1)) do
      if not is_held_back(class, tenant) then
        local id = redis.call("ZRANGE", line_key(class, tenant), 0, 0)[1]
        redis.call("ZADD", turns_key(class), now_us, tenant)
        redis.call("HSET", LAST_TURNS, tenant, now_us)
        redis.call("PEXPIRE", LAST_TURNS, policy.retention_ms)
        leave_backlog(class, tenant, id)
        return id
      end
    end
  end
end

local function backlog_size()
  local size = 0
  for _, class in ipairs(CLASSES) do
    for _, tenant in ipairs(redis.call("ZRANGE", turns_key(class), 0, -1)) do
      if not is_held_back(class, tenant) then
        size = size + redis.call("ZCARD", line_key(class, tenant))
      end
    end
  end
  return size
end
