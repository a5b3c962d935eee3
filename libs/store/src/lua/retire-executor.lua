#!lua flags=allow-oom
-- Cancels an executor's calls, and leaves the order to end it for the session's present or next owner.
-- Input: tenant, session, name, created_at (so that a late copy spares a namesake), close_tab.
--- @include "./includes/ending.lua"
--- @include "./includes/folders.lua"

local session, name = find_live_session(input.tenant, input.session), input.name
local executor = session and session.executors[name]
if not executor or executor.created_at ~= input.created_at then
  return reply({})
end

stop_all(session, entries_where(session, "lane", name), "executor_deleted")
local is_default = name == policy.default_lane
session.executors[name] = is_default and { created_at = math.max(now, executor.created_at + 1), last_used_at = now } or nil
-- A session that never had a browser has no tab to close.
if session.epoch > 0 then
  session.retired[name] = { close_tab = input.close_tab and not is_default, revision = session.revision + 1 }
end
note_user_change(session)
return reply({})
