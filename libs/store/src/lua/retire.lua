#!lua flags=allow-oom
-- A worker ends its own lease. Input: worker.
--- @include "./includes/ownership.lua"

retire_worker(input.worker)
return reply({})
