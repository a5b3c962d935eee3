#!lua flags=allow-oom
-- Releases a session's queued call for which no executor could be started.
-- Input: call, session, worker, epoch.
--- @include "./includes/ending.lua"

local call, session = load_call(input.call), load_session(input.session)
if not (call and call.state == "queued" and session.owner == input.worker and session.epoch == input.epoch) then
  return reply({})
end
release(call, session, "browser_unavailable")
save_session(session)
return reply({})
