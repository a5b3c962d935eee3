--- @include "./blobs.lua"

-- Opens the folder that input.folder names, as a user or under a worker's fence.
-- Returns its key, and its session if it has one.
local function open_folder(folder)
  if folder.session then
    local session = find_live_session(folder.tenant, folder.session)
    if session and (not folder.epoch or (session.owner and session.epoch == folder.epoch)) then
      return session_key(session.id, "files"), session
    end
  else
    local call = find_call(folder.tenant, folder.call)
    if call and (not folder.token or (call.state == "running" and call.token == folder.token)) then
      return call_key(folder.call, "files")
    end
  end
end

local function find_file(folder_key, name)
  local blob = redis.call("HGET", folder_key, name)
  return blob and cjson.decode(blob) or nil
end

-- A user's change must reach the sandbox before the session's next call starts.
local function note_user_change(session)
  session.revision = session.revision + 1
  session.last_used_at = now
  save_session(session)
  if session.owner then
    hasten_heartbeat(session.owner)
  end
end
