#!lua flags=no-writes
-- Input: folder. Returns whether it exists. Payloads: names and blobs in turn.
--- @include "./includes/folders.lua"

local folder = open_folder(input.folder)
if not folder then
  return reply({ found = false })
end
return reply({ found = true }, unpack(redis.call("HGETALL", folder)))
