#!lua flags=allow-oom
-- Gives a worker that has reserved a slot the backlog's next throwaway call or session. A session
-- gets a new epoch, which fences all of its earlier owners.
-- Input: worker, token. Outcomes: throwaway, session (payload: its browser options), nothing.
--- @include "./includes/queueing.lua"

local holds, worker = worker_key(input.worker, "holds"), read_record(worker_key(input.worker))
local taken_before = redis.call("HGET", holds, input.token)
local id = taken_before
-- A late copy takes nothing. Nobody would serve it, and a session would be told of a restart.
if worker and input.token > (worker.last_turn or 0) then
  worker.last_turn = input.token
  save_worker(worker)
  id = take_turn()
end
if not id then
  return reply({ outcome = "nothing" })
end
redis.call("HSET", holds, input.token, id)

local session = load_session(id)
if not session then
  local call = load_call(id)
  call.worker, call.token = input.worker, input.token
  save_call(call)
  return reply({ outcome = "throwaway", call = call.id, tenant = call.tenant })
end

if not taken_before then
  session.owner, session.token, session.backlog = input.worker, input.token, nil
  session.epoch = session.epoch + 1
  session.state_number = 0
  session.restored = session.epoch > 1 or nil
  save_session(session)
end
local jobs = {}
for _, entry in ipairs(entries_where(session, "state", "queued")) do
  local call = load_call(entry.id)
  schedule_call(call, session)
  table.insert(jobs, job_for(call, session))
end
local placed = { id = session.id, tenant = session.tenant, epoch = session.epoch, sleep_after_ms = session.sleep_after_ms }
return reply({ outcome = "session", session = placed, jobs = listed(jobs) }, redis.call("GET", session_key(id, "browser")))
