--- @include "./blobs.lua"

-- What an ended call costs beside its texts: its record and its entries in the indexes.
local RECORD_BYTES = 1200
local DROPS_AT_A_TIME = 50

-- Removes all of an ended call but its key. A stub says that it ran, for as long as that is asked.
local function drop_call(call)
  local tenant = call.tenant
  add_usage(tenant, "answer_bytes", -call.stored_bytes)
  if not call.delivered then
    add_usage(tenant, "unread_bytes", -call.stored_bytes)
  end
  if call.answer_blob then
    redis.call("UNLINK", blob_key(call.answer_blob.id))
  end
  if not call.session then
    erase_folder(tenant, call_key(call.id, "files"))
  end
  redis.call("DEL", call_key(call.id), call_key(call.id, "answer"), call_key(call.id, "summary"))
  redis.call("ZREM", tenant_key(tenant, "history"), call.id)
  redis.call("ZREM", tenant_key(tenant, "delivered"), call.id)
  unschedule("call", call.id)

  local holds_key = call.key_slot and call.state == "settled"
  local stub_ms = call.ended_at + (holds_key and policy.retention_ms or LATE_COMMAND_MS) - now
  if stub_ms > 0 then
    local stub = { tenant = tenant, state = call.state, released_because = call.released_because }
    redis.call("SET", call_key(call.id), cjson.encode(stub), "PX", stub_ms)
  end
end

local function is_stub(call)
  return call.id == nil
end

-- Drops delivered answers, oldest first, until the tenant is within its limit.
local function make_room(tenant)
  for _ = 1, DROPS_AT_A_TIME do
    if usage_of(tenant, "answer_bytes") <= policy.answer_bytes then
      return
    end
    local oldest = redis.call("ZRANGE", tenant_key(tenant, "delivered"), 0, 0)[1]
    if not oldest then
      return
    end
    drop_call(load_call(oldest))
  end
end

local function mark_delivered(call)
  call.delivered = true
  add_usage(call.tenant, "unread_bytes", -call.stored_bytes)
  redis.call("ZADD", tenant_key(call.tenant, "delivered"), call.ended_at, call.id)
end

-- Saves an ended call and charges it to its tenant.
local function retain_call(call, text_bytes)
  call.ended_at = now
  call.stored_bytes = RECORD_BYTES + text_bytes
  add_usage(call.tenant, "answer_bytes", call.stored_bytes)
  add_usage(call.tenant, "unread_bytes", call.stored_bytes)
  if call.state == "released" then
    mark_delivered(call)
  end
  save_call(call)
  schedule("call", call.id, now + policy.retention_ms)
  make_room(call.tenant)
end
