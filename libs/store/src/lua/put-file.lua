#!lua flags=allow-oom
-- Makes a staged blob a file, in place of any by that name.
-- Input: folder, name, blob. Outcomes: stored, no_folder, not_staged, over_limit.
--- @include "./includes/folders.lua"

local blob, tenant = input.blob, input.folder.tenant

local function refuse(outcome, limit)
  redis.call("UNLINK", staged_key(blob.id))
  return reply({ outcome = outcome, limit = limit })
end

local folder, session = open_folder(input.folder)
if not folder then
  return refuse("no_folder")
end
local replaced = find_file(folder, input.name)
if replaced and replaced.id == blob.id then
  -- Written again, so that a WAIT after this copy covers the file.
  redis.call("HSET", folder, input.name, cjson.encode(blob))
  return reply({ outcome = "stored" })
elseif not is_staged(blob) then
  return refuse("not_staged")
elseif not replaced and redis.call("HLEN", folder) >= policy.session_files then
  return refuse("over_limit", "sessionFiles")
elseif usage_of(tenant, "file_bytes") + blob.size - (replaced and replaced.size or 0) > policy.tenant_file_bytes then
  return refuse("over_limit", "tenantFileBytes")
end

if replaced then
  erase_file(tenant, replaced)
end
adopt_blob(blob)
add_usage(tenant, "file_bytes", blob.size)
redis.call("HSET", folder, input.name, cjson.encode(blob))
if session and not input.folder.epoch then
  note_user_change(session)
end
return reply({ outcome = "stored" })
