--- @include "./ownership.lua"

-- Erases all that the session holds. Its record stays for as long as its keys, which are found by
-- its name even when the caller gives its id.
local function delete_session(session)
  local tenant = session.tenant
  stop_all(session, entries_where(session), "session_deleted")
  if session.owner then
    hasten_heartbeat(session.owner)
    disown(session)
  end
  erase_folder(tenant, session_key(session.id, "files"))
  redis.call("UNLINK", session_key(session.id, "state"), session_key(session.id, "browser"))
  redis.call("ZREM", tenant_key(tenant, "sessions"), session.id)
  if session.name then
    redis.call("HDEL", tenant_key(tenant, "names"), session.name)
  end
  session.deleted_at, session.last_used_at, session.executors, session.retired = now, now, {}, {}
  save_session(session)
  schedule("session", session.id, now + policy.retention_ms)
end

local function forget_session(session)
  redis.call("DEL", session_key(session.id), session_key(session.id, "view"))
  redis.call("ZREM", tenant_key(session.tenant, "all-sessions"), session.id)
  unschedule("session", session.id)
end
