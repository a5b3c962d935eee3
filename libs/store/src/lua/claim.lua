#!lua flags=allow-oom
-- Admits a call, or finds the one that holds its key. The key is looked at before the session and
-- the limits, so that a retry is answered whatever has happened since.
-- Input: call (the new record), address, fingerprint, defer, memory_full. Payload: the task.
-- Outcomes: created, attached, refused.
--- @include "./includes/queueing.lua"
--- @include "./includes/reading.lua"

local DEFER_MS = 60000

local call, tenant = input.call, input.call.tenant
local memo_key = call_key(call.id, "claim")

local function attached(id)
  local holder = load_call(id) or { state = "settled" }
  local status, answer = status_of(id, holder)
  return reply({ outcome = "attached", status = status, replayed = id ~= call.id }, answer)
end

-- A claim that made no call leaves a memo. Else a late copy of it could make one, after its caller
-- was told that nothing ran.
local function remember(memo)
  redis.call("SET", memo_key, cjson.encode(memo), "PX", LATE_COMMAND_MS)
end

local function refuse(code, limit)
  local refusal = { outcome = "refused", code = code, limit = limit }
  remember(refusal)
  return reply(refusal)
end

local function attach(id)
  local holder = load_call(id)
  if holder and not is_stub(holder) then
    holder.replays = holder.replays + 1
    if is_pending(holder) then
      remember({ attached_to = id })
      if call.pinned then
        holder.pinned = true
        holder.queue_timeout_ms = math.max(holder.queue_timeout_ms, call.queue_timeout_ms)
        if holder.state == "queued" then
          holder.queue_deadline = holder.queued_at + holder.queue_timeout_ms
        end
      elseif not holder.pinned then
        caller_stays(id, call.id, policy.caller_ttl_ms, holder.grace_ms)
      end
    end
    save_call(holder)
  end
  return attached(id)
end

-- Returns the code and the name of the first limit that one more call would pass.
local function session_limit_passed(session)
  local cells = #entries_where(session, "lane", policy.repl_lane)
  if call.lane == policy.repl_lane then
    if cells >= policy.session_cells and not (call.reset and not input.defer) then
      return "too_many_calls", "sessionCells"
    end
    return
  end
  if #session.pending - cells >= policy.session_calls then
    return "too_many_calls", "sessionCalls"
  end
  if call.lane ~= policy.default_lane and not session.executors[call.lane] then
    local named = 0
    for name in pairs(session.executors) do
      named = named + (name == policy.default_lane and 0 or 1)
    end
    if named >= policy.named_executors then
      return "too_many_executors"
    end
  end
end

local function tenant_limit_passed()
  if usage_of(tenant, call.class .. "_calls") >= policy[call.class .. "_calls"] then
    return "too_many_calls", call.class .. "Calls"
  end
  if call.key_slot and usage_of(tenant, "keys") >= policy.keys then
    return "too_many_keys", "keys"
  end
  -- A caller who waits reads its answer at once, so it is let in for longer.
  if usage_of(tenant, "unread_bytes") >= policy.answer_bytes * (call.pinned and 1 or 2) then
    return "storage_full", "answerBytes"
  end
  if input.memory_full then
    return "storage_full"
  end
end

local own_record, own_memo = unpack(redis.call("MGET", call_key(call.id), memo_key))
if own_record then
  -- The sender never heard that it made the call, so the job is still its to enqueue.
  local own = cjson.decode(own_record)
  if own.state == "queued" and not input.defer then
    return reply({ outcome = "created", job = job_for(own, load_session(own.session)) })
  end
  return attached(call.id)
elseif own_memo then
  local memo = cjson.decode(own_memo)
  return memo.attached_to and attached(memo.attached_to) or reply(memo)
end

local session = input.address and find_session(tenant, input.address)
local scope = session and (session.name or session.id) or input.address or "-"

if call.idempotency_key then
  call.key_slot = key_slot(tenant, call.kind .. " " .. scope, call.idempotency_key)
  local fingerprint, holder_id = find_key(call.key_slot)
  if holder_id then
    return fingerprint == input.fingerprint and attach(holder_id) or refuse("idempotency_key_reused")
  end
else
  call.started_mark = key_slot(tenant, "unkeyed " .. scope, input.fingerprint)
  if call.sdk_retry and redis.call("EXISTS", call.started_mark) == 1 then
    return refuse("unkeyed_retry")
  end
end

if input.address and (not session or session.deleted_at) then
  return refuse("session_not_found")
end
local code, limit = tenant_limit_passed()
if session and not code then
  code, limit = session_limit_passed(session)
end
if code then
  return refuse(code, limit)
end
if session and session.loss_untold then
  session.loss_untold = nil
  save_session(session)
  return refuse("session_restarted")
end

if call.key_slot then
  claim_key(call.key_slot, input.fingerprint, call.id)
  add_usage(tenant, "keys", 1)
end
count_pending(call, 1)
redis.call("SET", call_key(call.id, "task"), payloads[1])
redis.call("ZADD", tenant_key(tenant, "history"), now_us, call.id)
call.created_at, call.replays = now, 0
if not call.pinned then
  first_caller_arrives(call.id, call.id, call.grace_ms)
end
if session then
  call.session, call.session_name = session.id, session.name
  if call.lane ~= policy.repl_lane then
    session.executors[call.lane] = session.executors[call.lane] or { created_at = now }
    session.executors[call.lane].last_used_at = now
  end
end
if input.defer then
  call.state, call.queue_deadline = "deferred", now + DEFER_MS
  if session then
    join_lane(call, session)
  end
else
  enqueue(call, session)
end
save_call(call)
schedule_call(call, session)
if session then
  save_session(session)
end
return reply({ outcome = "created", job = not input.defer and job_for(call, session) or nil })
