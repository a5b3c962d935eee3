#!lua flags=no-writes
-- Reads one stretch of a tenant's sessions, newest first.
-- Input: tenant, with_deleted, before (the cursor), skip, count.
-- Returns the next cursor if there may be more, and three payloads with a line for each session:
-- ids, views and records. Nothing is decoded here, since a search wants few of them.
--- @include "./includes/records.lua"

local index_key = tenant_key(input.tenant, input.with_deleted and "all-sessions" or "sessions")
local ids = redis.call("ZRANGE", index_key, "(" .. input.before, "-inf",
  "BYSCORE", "REV", "LIMIT", input.skip, input.count)

if #ids == 0 then
  return reply({})
end

local view_keys, record_keys = {}, {}
for index, id in ipairs(ids) do
  view_keys[index], record_keys[index] = session_key(id, "view"), session_key(id)
end
local function lines_at(keys)
  return table.concat(redis.call("MGET", unpack(keys)), "\n")
end
local cursor = #ids == input.count and redis.call("ZSCORE", index_key, ids[#ids]) or nil
return reply({ cursor = cursor }, table.concat(ids, "\n"), lines_at(view_keys), lines_at(record_keys))
