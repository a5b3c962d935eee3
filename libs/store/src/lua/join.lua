#!lua flags=allow-oom
-- A worker begins its lease, under an id that is new. Input: worker (its record).
--- @include "./includes/ownership.lua"

if not was_retired(input.worker.id) and redis.call("SADD", prefix .. "workers", input.worker.id) == 1 then
  input.worker.started_at = now
  renew_lease(input.worker)
end
return reply({})
