#!lua flags=allow-oom
-- A worker gives back a throwaway call that it took and did not start.
-- Input: call, worker, token, refusal (to release the call rather than offer it again).
--- @include "./includes/ownership.lua"

local call = load_call(input.call)
if call and call.state == "queued" and call.worker == input.worker and call.token == input.token then
  if input.refusal then
    release(call, nil, input.refusal)
  else
    revoke(input.worker, { token = input.token, id = call.id })
  end
end
return reply({})
