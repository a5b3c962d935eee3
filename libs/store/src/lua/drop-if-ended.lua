#!lua flags=allow-oom
-- Drops a call's answer and files. Its key stays used.
-- Input: tenant, call. Outcomes: dropped, pending, not_found.
--- @include "./includes/retention.lua"

local call = find_call(input.tenant, input.call)
if not call then
  return reply({ outcome = "not_found" })
elseif is_pending(call) then
  return reply({ outcome = "pending", state = call.state })
elseif not is_stub(call) then
  drop_call(call)
end
return reply({ outcome = "dropped" })
