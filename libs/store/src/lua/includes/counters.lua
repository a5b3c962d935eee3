--- @include "@onetake/idempotency/lua/prelude.lua"

-- Counters are fields of hashes. Each is read and written at most once for all of a script's requests.
local counters = {}

local function counter_at(key, field)
  counters[key] = counters[key] or {}
  counters[key][field] = counters[key][field] or { added = 0 }
  return counters[key][field]
end

local function count_of(key, field)
  local counter = counter_at(key, field)
  counter.stored = counter.stored or tonumber(redis.call("HGET", key, field)) or 0
  return counter.stored + counter.added
end

local function add_to_count(key, field, amount)
  local counter = counter_at(key, field)
  counter.added = counter.added + amount
end

-- A counter at zero is removed, so an idle tenant leaves nothing behind.
table.insert(last_writes, function()
  for key, fields in pairs(counters) do
    for field, counter in pairs(fields) do
      if counter.added ~= 0 and redis.call("HINCRBY", key, field, counter.added) == 0 then
        redis.call("HDEL", key, field)
      end
    end
  end
end)
