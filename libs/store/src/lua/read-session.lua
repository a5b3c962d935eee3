#!lua flags=no-writes
-- Input: tenant, address. Returns the live session's record, if any, and its view as the payload.
--- @include "./includes/records.lua"

local session = find_live_session(input.tenant, input.address)
return reply({ session = session }, session and redis.call("GET", session_key(session.id, "view")))
