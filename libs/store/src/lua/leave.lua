#!lua flags=allow-oom
-- A caller stops waiting. The call is stopped once nobody has been there for its grace period.
-- Input: call, caller, hold_ms (how long the call is held at least, for a caller who was sent away).
--- @include "./includes/queueing.lua"

local call = load_call(input.call)
if not call or not is_pending(call) or call.pinned or call.lost then
  return reply({})
end

local session = load_session(call.session)
caller_stays(call.id, input.caller, math.max(0, input.hold_ms - call.grace_ms), call.grace_ms)
if presence_ms(call.id) then
  schedule_call(call, session)
else
  stop_call(call, session, "abandoned")
  if session then
    save_session(session)
  end
end
return reply({})
