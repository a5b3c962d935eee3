#!lua flags=allow-oom
-- The one move that permits a run: queued to running. Nothing ever moves a call back.
-- Input: call, worker, token, and for a session's call: session, lane, epoch, revision.
-- Outcomes: started (payload: the task); skipped, with the call that may start instead; stale, when
-- the worker must first catch up with the session's revision; held, when the call must wait.
--- @include "./includes/queueing.lua"
--- @include "@onetake/idempotency/lua/hold.lua"

local UNKEYED_MEMORY_MS = math.min(600000, policy.retention_ms)

local call = load_call(input.call)
local session = load_session(input.session)

local function started()
  return reply({ outcome = "started", call = call }, redis.call("GET", call_key(call.id, "task")))
end

local function skipped()
  return reply({ outcome = "skipped", next = session and next_in_lane(session, input.lane) })
end

local function refused(refusal)
  release(call, session, refusal)
  if session then
    save_session(session)
  end
  return skipped()
end

local is_mine = call and call.worker == input.worker and call.token == input.token
if is_mine and call.state == "running" and not call.lost then
  -- Written again, so that a WAIT after this copy covers the start.
  save_call(call)
  return started()
end

if input.session and not (session and session.owner == input.worker and session.epoch == input.epoch) then
  return reply({ outcome = "skipped" })
end
if not call or call.state ~= "queued" then
  return skipped()
end
if session then
  if next_in_lane(session, call.lane) ~= call.id then
    return skipped()
  elseif session.announced_epoch == session.epoch then
    return reply({ outcome = "held" })
  elseif session.revision ~= input.revision then
    return reply({ outcome = "stale" })
  end
elseif not is_mine then
  return skipped()
end

if not call.pinned and not presence_ms(call.id) then
  return hold_ends_at() and reply({ outcome = "held" }) or refused("cancelled")
elseif now > call.queue_deadline then
  return refused("queue_timeout")
elseif call.if_generation and call.if_generation ~= generation_of(session) then
  return refused("session_restarted")
elseif call.sdk_retry and call.started_mark and redis.call("EXISTS", call.started_mark) == 1 then
  return refused("unkeyed_retry")
elseif is_held_back(call.class, call.tenant) then
  return reply({ outcome = "held" })
end

call.state, call.started_at, call.worker, call.token = "running", now, input.worker, input.token
if call.started_mark then
  redis.call("SET", call.started_mark, 1, "PX", UNKEYED_MEMORY_MS)
end
if session then
  call.generation, call.restored = generation_of(session), session.restored
  session.restored = nil
  lane_head(session, call.lane).state = "running"
  save_session(session)
  redis.call("HSET", worker_key(input.worker, "holds"), input.token, call.id)
end
save_call(call)
return started()
