#!lua flags=allow-oom
-- Input: tenant, session. It takes an id, so that a late copy cannot delete a namesake.
--- @include "./includes/deletion.lua"

local session = find_live_session(input.tenant, input.session)
if session then
  delete_session(session)
end
return reply({})
