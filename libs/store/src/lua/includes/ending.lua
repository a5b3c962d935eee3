--- @include "./lanes.lua"
--- @include "./retention.lua"
--- @include "@onetake/idempotency/lua/presence.lua"
--- @include "@onetake/idempotency/lua/wake.lua"

-- These take the call's session, if it has one, and leave it to the script to save it.

local function count_pending(call, amount)
  add_usage(call.tenant, call.class .. "_calls", amount)
  add_to_count(prefix .. "fleet", "pending_calls", amount)
end

-- What releasing and settling have in common.
local function end_call(call, session)
  count_pending(call, -1)
  call.grace_ms, call.timeout_ms, call.queue_timeout_ms, call.queue_deadline = nil, nil, nil, nil
  forget_presence(call.id)
  redis.call("UNLINK", call_key(call.id, "task"), call_key(call.id, "progress"))
  if call.worker then
    redis.call("HDEL", worker_key(call.worker, "holds"), call.token)
  end
  if session then
    leave_lane(session, call.id)
    session.last_used_at = now
    update_backlog(session)
  elseif not call.worker then
    leave_backlog(call.class, call.tenant, call.id)
  end
end

-- Ends a call that never started, and frees its key.
local function release(call, session, refusal)
  assert(call.state == "queued" or call.state == "deferred")
  end_call(call, session)
  if call.key_slot then
    free_key(call.key_slot, call.id)
    add_usage(call.tenant, "keys", -1)
  end
  call.state, call.released_because = "released", refusal
  retain_call(call, 0)
  wake_waiters(call.id, cjson.encode({ kind = call.kind, released_because = refusal }) .. "\n")
end

-- Says whether the session had a call in that state.
local function release_all(session, state, refusal)
  local entries = entries_where(session, "state", state)
  for _, entry in ipairs(entries) do
    release(load_call(entry.id), session, refusal)
  end
  return #entries > 0
end

-- Releases a call that has not started. A running one is only marked: its lane moves on when its
-- worker settles it, once the code is dead.
local function stop_call(call, session, reason)
  if call.state ~= "running" then
    release(call, session, reason == "session_deleted" and "session_not_found" or "cancelled")
  elseif not call.stop then
    call.stop = reason
    save_call(call)
    hasten_heartbeat(call.worker)
  end
end

local function stop_all(session, entries, reason)
  for _, entry in ipairs(entries) do
    stop_call(load_call(entry.id), session, reason)
  end
end
