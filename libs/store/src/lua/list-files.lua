#!lua flags=no-writes
-- Input: folder. Returns whether it exists, and its session's id. Payloads: names and blobs in turn.
--- @include "./includes/folders.lua"

local folder, session = open_folder(input.folder)
if not folder then
  return reply({ found = false })
end
return reply({ found = true, session = session and session.id }, unpack(redis.call("HGETALL", folder)))
