#!lua flags=allow-oom
-- Stops a pending call. Input: tenant, call.
--- @include "./includes/ending.lua"

local call = find_call(input.tenant, input.call)
if call and is_pending(call) then
  local session = load_session(call.session)
  stop_call(call, session, "cancelled")
  if session then
    save_session(session)
  end
end
return reply({})
