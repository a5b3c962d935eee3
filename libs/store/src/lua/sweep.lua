#!lua flags=allow-oom
-- Acts on the deadlines that are due. A deadline only says when to look: each is checked again here.
-- Input: count, done (deadlines whose work the sender has finished).
-- Returns the work that is not for Lua: jobs to enqueue, lost calls to answer and queues to remove.
--- @include "./includes/deletion.lua"
--- @include "@onetake/idempotency/lua/hold.lua"

-- Work that is handed to the sender comes due again, in case the sender dies.
local HANDOVER_MS = 2000

local jobs, lost, queues = {}, {}, {}
local hold_end = hold_ends_at()
local check = {}

function check.call(id)
  local call = load_call(id)
  if not is_pending(call) then
    return drop_call(call)
  elseif call.lost then
    table.insert(lost, call)
    return schedule("call", id, now + HANDOVER_MS)
  elseif call.stop then
    return
  end

  local session = load_session(call.session)
  local is_absent = is_abandoned(call)
  if call.state ~= "running" and now >= call.queue_deadline then
    release(call, session, "queue_timeout")
  elseif is_absent and not hold_end then
    stop_call(call, session, "abandoned")
  elseif is_absent then
    return schedule("call", id, math.min(hold_end, now + NUDGE_MS))
  else
    if session and session.owner and next_in_lane(session, call.lane) == id then
      table.insert(jobs, job_for(call, session))
    end
    return schedule_call(call, session)
  end
  if session then
    save_session(session)
  end
end

function check.session(id)
  local session = load_session(id)
  local idle_ms = session.deleted_at and policy.retention_ms or session.timeout_ms
  local due_at = session.last_used_at + idle_ms
  if #session.pending > 0 or (session.capturing_until or 0) > now then
    schedule("session", id, now + idle_ms)
  elseif due_at > now then
    schedule("session", id, due_at)
  elseif hold_end then
    schedule("session", id, hold_end)
  elseif session.deleted_at then
    forget_session(session)
  else
    delete_session(session)
  end
end

function check.worker(id)
  if hold_end then
    schedule("worker", id, hold_end)
  else
    retire_worker(id)
  end
end

function check.queue(id)
  table.insert(queues, { worker = id:match("^%S+"), deadline = "queue " .. id })
  schedule("queue", id, now + HANDOVER_MS)
end

function check.keys(id)
  count_off_keys(id:match("^(%S+) (%d+)$"))
end

for _, deadline in ipairs(input.done) do
  redis.call("ZREM", DEADLINES, deadline)
end

-- One at a time, since acting on one deadline may move or remove another.
local more = true
for _ = 1, input.count do
  local deadline = redis.call("ZRANGE", DEADLINES, "-inf", now, "BYSCORE", "LIMIT", 0, 1)[1]
  if not deadline then
    more = false
    break
  end
  redis.call("ZREM", DEADLINES, deadline)
  local kind, id = deadline:match("^(%S+) (.+)$")
  check[kind](id)
end

return reply({ now = now, more = more, jobs = listed(jobs), lost = listed(lost), queues = listed(queues), backlog = backlog_size() })
