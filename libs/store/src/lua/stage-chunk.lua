#!lua flags=allow-oom
-- Adds a chunk to a blob that nothing owns yet. Input: blob, index. Payload: the chunk.
--- @include "./includes/blobs.lua"

local STAGED_MS = 600000

redis.call("HSET", staged_key(input.blob), input.index, payloads[1])
redis.call("PEXPIRE", staged_key(input.blob), STAGED_MS)
return reply({})
