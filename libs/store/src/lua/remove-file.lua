#!lua flags=allow-oom
-- Input: folder, name, blob (the id of the version to remove, so that a late copy spares a newer one).
--- @include "./includes/folders.lua"

local folder, session = open_folder(input.folder)
local file = folder and find_file(folder, input.name)
if file and file.id == input.blob then
  erase_file(input.folder.tenant, file)
  redis.call("HDEL", folder, input.name)
  if session and not input.folder.epoch then
    note_user_change(session)
  end
elseif session then
  -- Written by a copy too, so that a WAIT after it covers the removal.
  save_session(session)
end
return reply({})
