#!lua flags=allow-oom
-- Keeps a completed step, so that it is in the answer even if the worker is lost.
-- Input: call, worker, token, index (from 0). Payload: the step's result. Outcomes: stored, fenced.
--- @include "./includes/records.lua"

if redis.call("HGET", worker_key(input.worker, "holds"), input.token) ~= input.call then
  return reply({ outcome = "fenced" })
end
local progress = call_key(input.call, "progress")
if redis.call("LLEN", progress) == input.index then
  redis.call("RPUSH", progress, payloads[1])
end
return reply({ outcome = "stored" })
