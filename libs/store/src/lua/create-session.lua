#!lua flags=allow-oom
-- Creates a session, asleep. Its first call gets it a browser.
-- Input: session (the new record), or_get, idempotency_key, fingerprint, memory_full.
-- Payloads: its public view, its browser options, then the names and parts of its state in turn.
-- Outcomes: created, found, replayed (each with the record, and the view as payload); refused.
--- @include "./includes/usage.lua"

local session, tenant, view = input.session, input.session.tenant, payloads[1]

local function existing(outcome, record)
  return reply({ outcome = outcome, session = record }, redis.call("GET", session_key(record.id, "view")))
end

local function refuse(code, limit)
  return reply({ outcome = "refused", code = code, limit = limit })
end

local made_before = load_session(session.id)
if made_before then
  return existing("created", made_before)
end

local slot = input.idempotency_key and key_slot(tenant, "create", input.idempotency_key)
if slot then
  local fingerprint, id, kept = find_key(slot)
  if id and fingerprint ~= input.fingerprint then
    return refuse("idempotency_key_reused")
  elseif id then
    local record, first_view = kept:match("^(.-)\n(.*)$")
    return reply({ outcome = "replayed", session = cjson.decode(record) }, first_view)
  end
end

local namesake = session.name and find_session(tenant, session.name)
if namesake then
  return input.or_get and existing("found", namesake) or refuse("session_exists")
elseif redis.call("ZCARD", tenant_key(tenant, "sessions")) >= policy.sessions then
  return refuse("too_many_sessions", "sessions")
elseif slot and usage_of(tenant, "keys") >= policy.keys then
  return refuse("too_many_keys", "keys")
elseif input.memory_full then
  return refuse("storage_full")
end

session.created_at, session.last_used_at, session.epoch, session.revision = now, now, 0, 0
session.pending, session.retired = {}, {}
session.executors = { [policy.default_lane] = { created_at = now, last_used_at = now } }
save_session(session)
redis.call("MSET", session_key(session.id, "view"), view, session_key(session.id, "browser"), payloads[2])
for index = 3, #payloads, 2 do
  redis.call("HSET", session_key(session.id, "state"), payloads[index], payloads[index + 1])
end
redis.call("ZADD", tenant_key(tenant, "sessions"), now_us, session.id)
redis.call("ZADD", tenant_key(tenant, "all-sessions"), now_us, session.id)
if session.name then
  redis.call("HSET", tenant_key(tenant, "names"), session.name, session.id)
end
schedule("session", session.id, now + session.timeout_ms)
if slot then
  claim_key(slot, input.fingerprint, session.id, cjson.encode(session) .. "\n" .. view)
  add_usage(tenant, "keys", 1)
  retain_counted_key(tenant, slot)
end
return reply({ outcome = "created", session = session }, view)
