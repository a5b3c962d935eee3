#!lua flags=allow-oom
-- What users have changed in a session from outside its browser.
-- Input: session, epoch, applied (the revision that the worker has caught up with).
-- Returns the revision and the executors to retire, or nothing if fenced. Payloads: file names and blobs in turn.
--- @include "./includes/records.lua"

local session = load_session(input.session)
if not session or not session.owner or session.epoch ~= input.epoch then
  return reply({})
end

local retired, forgotten = {}, false
for name, order in pairs(session.retired) do
  if order.revision <= input.applied then
    session.retired[name], forgotten = nil, true
  else
    table.insert(retired, { name = name, closeTab = order.close_tab })
  end
end
if forgotten then
  save_session(session)
end
return reply(
  { revision = session.revision, retired = listed(retired) },
  unpack(redis.call("HGETALL", session_key(session.id, "files")))
)
