#!lua flags=no-writes
-- Returns the live workers with what they hold, the backlog's size and the number of pending calls.
--- @include "./includes/ownership.lua"

local workers = {}
for _, id in ipairs(redis.call("SMEMBERS", prefix .. "workers")) do
  local worker = read_record(worker_key(id))
  worker.sessions, worker.throwaways, worker.running_calls = 0, 0, 0
  for _, hold in ipairs(holds_of(id)) do
    if hold.is_session then
      worker.sessions = worker.sessions + 1
    else
      local call = load_call(hold.id)
      worker.throwaways = worker.throwaways + (call.session and 0 or 1)
      worker.running_calls = worker.running_calls + (call.state == "running" and 1 or 0)
    end
  end
  table.insert(workers, worker)
end
local pending_calls = count_of(prefix .. "fleet", "pending_calls")
return reply({ workers = listed(workers), backlog = backlog_size(), pending_calls = pending_calls })
