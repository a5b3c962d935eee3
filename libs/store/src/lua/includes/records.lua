--- @include "@onetake/idempotency/lua/prelude.lua"

-- Calls, sessions and workers are JSON records. They hold ids, ASCII names and numbers: other texts
-- stay opaque, in keys beside them, because cjson would change it.
local function call_key(id, part)
  return prefix .. "call:" .. id .. (part and ":" or "") .. (part or "")
end

local function session_key(id, part)
  return prefix .. "session:" .. id .. (part and ":" or "") .. (part or "")
end

local function worker_key(id, part)
  return prefix .. "worker:" .. id .. (part and ":" or "") .. (part or "")
end

local function tenant_key(tenant, part)
  return prefix .. "tenant:" .. tenant .. ":" .. part
end

local function load_call(id)
  return read_record(call_key(id))
end

-- Returns the record as it is stored.
local function save_call(call)
  local json = cjson.encode(call)
  redis.call("SET", call_key(call.id), json)
  return json
end

local function is_pending(call)
  return call.state ~= "settled" and call.state ~= "released"
end

local function load_session(id)
  return id and read_record(session_key(id))
end

local function save_session(session)
  redis.call("SET", session_key(session.id), cjson.encode(session))
end

local function save_worker(worker)
  redis.call("SET", worker_key(worker.id), cjson.encode(worker))
end

-- Another tenant's call looks like no call at all.
local function find_call(tenant, id)
  local call = load_call(id)
  return call and call.tenant == tenant and call or nil
end

local function is_session_id(text)
  return text:sub(1, 4) == "ses_"
end

-- By id, a deleted session is found too, for as long as its keys are kept.
local function find_session(tenant, address)
  local id = is_session_id(address) and address or redis.call("HGET", tenant_key(tenant, "names"), address)
  local session = load_session(id)
  return session and session.tenant == tenant and session or nil
end

local function find_live_session(tenant, address)
  local session = find_session(tenant, address)
  return session and not session.deleted_at and session or nil
end

-- A session's first browser is its first generation, also before it has one.
local function generation_of(session)
  return math.max(session.epoch, 1)
end

-- Only a hint: the worker's next heartbeat would find out the same.
local function hasten_heartbeat(worker_id)
  redis.call("PUBLISH", worker_key(worker_id, "hasten"), "")
end
