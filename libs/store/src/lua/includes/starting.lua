--- @include "./queueing.lua"
--- @include "@onetake/idempotency/lua/hold.lua"

local UNKEYED_MEMORY_MS = math.min(600000, policy.retention_ms)

-- A `ticket` says who starts a call: worker, token, and for a session's call lane, epoch and revision.
-- These return an outcome and, of a started call, its record and its task.

-- Written by a copy too, so that a WAIT after it covers the start.
local function started(call)
  return { outcome = "started" }, save_call(call), redis.call("GET", call_key(call.id, "task"))
end

-- Once a call is lost, only the sweeper's ticket is good for it.
local function is_running_under(call, ticket)
  return call and call.state == "running"
    and call.worker == ticket.worker and call.token == ticket.token and call.lost == ticket.lost
end

local function skipped(session, lane)
  return { outcome = "skipped", next = session and next_in_lane(session, lane) }
end

local function why_refused(call, session)
  if now > call.queue_deadline then
    return "queue_timeout"
  elseif call.if_generation and call.if_generation ~= generation_of(session) then
    return "session_restarted"
  elseif call.sdk_retry and call.started_mark and redis.call("EXISTS", call.started_mark) == 1 then
    return "unkeyed_retry"
  end
end

-- The one move that permits a run: queued to running. Nothing ever moves a call back. The session,
-- if the call has one, is left to the script to save.
local function start_if_queued(call, session, ticket)
  if ticket.epoch and not (session and session.owner == ticket.worker and session.epoch == ticket.epoch) then
    return { outcome = "skipped" }
  elseif not call or call.state ~= "queued" then
    return skipped(session, ticket.lane)
  elseif session then
    if next_in_lane(session, call.lane) ~= call.id then
      return skipped(session, ticket.lane)
    elseif session.announced_epoch == session.epoch then
      return { outcome = "held" }
    elseif session.revision ~= ticket.revision then
      return { outcome = "stale", next = call.id }
    end
  elseif call.worker ~= ticket.worker or call.token ~= ticket.token then
    return { outcome = "skipped" }
  end

  local is_absent = is_abandoned(call)
  if is_absent and hold_ends_at() then
    return { outcome = "held" }
  end
  local refusal = is_absent and "cancelled" or why_refused(call, session)
  if refusal then
    release(call, session, refusal)
    return skipped(session, ticket.lane)
  elseif is_held_back(call.class, call.tenant) then
    return { outcome = "held" }
  end

  call.state, call.started_at, call.worker, call.token = "running", now, ticket.worker, ticket.token
  if call.started_mark then
    redis.call("SET", call.started_mark, 1, "PX", UNKEYED_MEMORY_MS)
  end
  if session then
    call.generation, call.restored = generation_of(session), session.restored
    session.restored = nil
    lane_head(session, call.lane).state = "running"
    redis.call("HSET", worker_key(ticket.worker, "holds"), ticket.token, call.id)
  end
  return started(call)
end
