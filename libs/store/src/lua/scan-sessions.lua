#!lua flags=no-writes
-- Reads one stretch of a tenant's sessions, newest first.
-- Input: tenant, with_deleted, before (the cursor), skip, count.
-- Returns their records, their views as payloads, and the next cursor if there may be more.
--- @include "./includes/records.lua"

local index_key = tenant_key(input.tenant, input.with_deleted and "all-sessions" or "sessions")
local stretch = redis.call("ZRANGE", index_key, "(" .. input.before, "-inf",
  "BYSCORE", "REV", "LIMIT", input.skip, input.count, "WITHSCORES")

local sessions, views = {}, {}
for index = 1, #stretch, 2 do
  table.insert(sessions, load_session(stretch[index]))
  table.insert(views, redis.call("GET", session_key(stretch[index], "view")))
end
local cursor = #stretch == 2 * input.count and stretch[#stretch] or nil
return reply({ sessions = listed(sessions), cursor = cursor }, unpack(views))
