--- @include "./queueing.lua"

-- Sees to it that a caller hears of the loss of the session's browser, once for each epoch.
-- `told` says that an answer already does.
local function announce_loss(session, told)
  if session.on_restart == "continue" or session.announced_epoch == session.epoch then
    return
  end
  session.announced_epoch = session.epoch
  told = release_all(session, "queued", "session_restarted") or told
  -- These tell nobody unless they are started.
  release_all(session, "deferred", "session_restarted")
  session.loss_untold = not told or nil
end

local function has_running_call(session)
  return #entries_where(session, "state", "running") > 0
end

-- The session's queued calls follow it to its next owner.
local function disown(session)
  redis.call("HDEL", worker_key(session.owner, "holds"), session.token)
  session.owner, session.token, session.capturing_until = nil, nil, nil
  update_backlog(session)
end

-- A worker holds calls and sessions, each under a token of its own making.
local function holds_of(worker_id)
  local holds, fields = {}, redis.call("HGETALL", worker_key(worker_id, "holds"))
  for index = 1, #fields, 2 do
    local id = fields[index + 1]
    table.insert(holds, { token = tonumber(fields[index]), id = id, is_session = is_session_id(id) })
  end
  return holds
end

-- Takes back what a worker holds in Redis but no longer works on.
local function revoke(worker_id, hold)
  redis.call("HDEL", worker_key(worker_id, "holds"), hold.token)
  if hold.is_session then
    local session = load_session(hold.id)
    announce_loss(session, has_running_call(session))
    disown(session)
    return save_session(session)
  end
  local call = load_call(hold.id)
  if call.state == "running" then
    -- The sweeper writes its answer, which is not a job for Lua.
    call.lost = true
    schedule("call", call.id, now)
  else
    call.worker, call.token = nil, nil
    join_backlog(call.class, call.tenant, call.id, call.queued_at * 1000)
  end
  save_call(call)
end

-- After this the worker's id can neither renew nor take nor start.
local function retire_worker(worker_id)
  for _, hold in ipairs(holds_of(worker_id)) do
    revoke(worker_id, hold)
  end
  redis.call("DEL", worker_key(worker_id))
  redis.call("SREM", prefix .. "workers", worker_id)
  unschedule("worker", worker_id)
  -- Twice, because a job that was already on its way makes the queue again.
  schedule("queue", worker_id .. " first", now)
  schedule("queue", worker_id .. " again", now + LATE_COMMAND_MS)
end

-- Known for as long as a command of that worker can still be under way.
local function was_retired(worker_id)
  return is_scheduled("queue", worker_id .. " again")
end

local function renew_lease(worker)
  worker.last_seen_at = now
  save_worker(worker)
  schedule("worker", worker.id, now + worker.lease_ms + policy.lease_margin_ms)
end
