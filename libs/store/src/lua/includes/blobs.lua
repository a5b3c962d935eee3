--- @include "./usage.lua"

-- A blob is a hash of chunks. It is staged under a TTL, and renamed once something owns it, so a
-- late chunk can never put a TTL on a blob that is kept.
local function staged_key(id)
  return prefix .. "staged:" .. id
end

local function blob_key(id)
  return prefix .. "blob:" .. id
end

local function is_staged(blob)
  return redis.call("HLEN", staged_key(blob.id)) == blob.chunks
end

local function adopt_blob(blob)
  redis.call("RENAME", staged_key(blob.id), blob_key(blob.id))
  redis.call("PERSIST", blob_key(blob.id))
end

local function erase_file(tenant, blob)
  redis.call("UNLINK", blob_key(blob.id))
  add_usage(tenant, "file_bytes", -blob.size)
end

-- A folder is a hash from file names to blobs.
local function erase_folder(tenant, folder)
  for _, blob in ipairs(redis.call("HVALS", folder)) do
    erase_file(tenant, cjson.decode(blob))
  end
  redis.call("DEL", folder)
end
