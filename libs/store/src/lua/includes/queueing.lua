--- @include "./ending.lua"

-- How soon a queued call of an awake session is looked at, in case its job was lost.
local NUDGE_MS = 1000

-- The job that the caller of the script must enqueue. Without a worker it is for the shared queue.
local function job_for(call, session)
  return { call = call.id, session = call.session, lane = call.lane, worker = session and session.owner }
end

local function is_abandoned(call)
  return not call.pinned and not presence_ms(call.id)
end

local function schedule_call(call, session)
  local at = call.state ~= "running" and call.queue_deadline or math.huge
  if call.state == "queued" and session and session.owner then
    at = math.min(at, now + NUDGE_MS)
  elseif not call.pinned then
    at = math.min(at, now + (presence_ms(call.id) or 0) + 1)
  end
  if at == math.huge then
    unschedule("call", call.id)
  else
    schedule("call", call.id, at)
  end
end

local function join_lane(call, session)
  table.insert(session.pending, { id = call.id, lane = call.lane, class = call.class, state = call.state })
end

-- Makes a new or deferred call queued.
local function enqueue(call, session)
  call.state, call.queued_at, call.queue_deadline = "queued", now, now + call.queue_timeout_ms
  if not session then
    return join_backlog(call.class, call.tenant, call.id)
  end
  leave_lane(session, call.id)
  if call.reset then
    stop_all(session, entries_where(session, "lane", call.lane), "reset")
  end
  join_lane(call, session)
  update_backlog(session)
  if session.owner and next_in_lane(session, call.lane) == call.id then
    -- Spares the call the round trips of its job, which follows in case this is lost.
    redis.call("PUBLISH", worker_key(session.owner, "offers"), cjson.encode(job_for(call)))
  end
end
