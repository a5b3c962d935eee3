#!lua flags=no-writes
-- Reads one stretch of a tenant's calls, newest first.
-- Input: tenant, before (the cursor), skip, count, and the filters session, idempotency_key and state.
-- Returns the matching calls, their summaries as payloads, and the next cursor if there may be more.
--- @include "./includes/records.lua"

local stretch = redis.call("ZRANGE", tenant_key(input.tenant, "history"), "(" .. input.before, "-inf",
  "BYSCORE", "REV", "LIMIT", input.skip, input.count, "WITHSCORES")

-- A record that does not hold the wanted text cannot match, and need not be decoded.
local wanted = input.idempotency_key or input.session or input.state
local needle = wanted and cjson.encode(wanted) or ""

local calls, summaries = {}, {}
for index = 1, #stretch, 2 do
  local json = redis.call("GET", call_key(stretch[index]))
  local call = json:find(needle, 1, true) and cjson.decode(json)
  if
    call
    and (not input.session or call.session == input.session or call.session_name == input.session)
    and (not input.idempotency_key or call.idempotency_key == input.idempotency_key)
    and (not input.state or call.state == input.state)
  then
    table.insert(calls, call)
    table.insert(summaries, redis.call("GET", call_key(call.id, "summary")) or "{}")
  end
end
local cursor = #stretch == 2 * input.count and stretch[#stretch] or nil
return reply({ calls = listed(calls), cursor = cursor }, unpack(summaries))
