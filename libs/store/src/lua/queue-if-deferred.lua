#!lua flags=allow-oom
-- Lets a deferred call join its lane.
-- Input: tenant, call, request (minted by the sender, so that a copy gets the first result).
-- Outcomes: queued, already, released, not_found.
--- @include "./includes/queueing.lua"

local call = find_call(input.tenant, input.call)
if not call then
  return reply({ outcome = "not_found" })
elseif call.state == "released" then
  return reply({ outcome = "released", because = call.released_because })
elseif call.state ~= "deferred" then
  return reply({ outcome = call.queued_by == input.request and "queued" or "already", state = call.state })
end

local session = load_session(call.session)
call.queued_by = input.request
enqueue(call, session)
save_call(call)
schedule_call(call, session)
if session then
  save_session(session)
end
return reply({ outcome = "queued", state = "queued", job = job_for(call, session) })
