#!lua flags=allow-oom
-- Renews a lease, and squares what Redis thinks the worker holds with what it does.
-- Input: worker, draining, tokens (those in use), last_token (the latest that it had made).
-- Outcomes: alive, with its sessions, the calls to stop and the size of the backlog; dead.
--- @include "./includes/ownership.lua"

local worker = read_record(worker_key(input.worker))
if not worker then
  return reply({ outcome = "dead" })
end
worker.draining = input.draining
renew_lease(worker)

local in_use = {}
for _, token in ipairs(input.tokens) do
  in_use[token] = true
end

local sessions, stops = {}, {}
for _, hold in ipairs(holds_of(worker.id)) do
  if hold.token <= input.last_token and not in_use[hold.token] then
    revoke(worker.id, hold)
  elseif hold.is_session then
    table.insert(sessions, { token = hold.token, revision = load_session(hold.id).revision })
  else
    local reason = load_call(hold.id).stop
    if reason then
      table.insert(stops, { token = hold.token, reason = reason })
    end
  end
end
return reply({ outcome = "alive", sessions = listed(sessions), stops = listed(stops), backlog = backlog_size() })
