#!lua flags=no-writes
-- Input: tenant, call. Returns its status, if it exists, and its answer as the payload.
--- @include "./includes/reading.lua"

local call = find_call(input.tenant, input.call)
if not call then
  return reply({})
end
local status, answer = status_of(input.call, call)
return reply({ status = status }, answer)
