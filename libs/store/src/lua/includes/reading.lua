--- @include "./retention.lua"

-- What a caller may learn of a call, and its answer unless that is a blob or was dropped.
local function status_of(id, call)
  local status = {
    id = id,
    state = call.state,
    released_because = call.released_because,
    delivered = call.delivered,
    answer_blob = call.answer_blob,
  }
  return status, call.state == "settled" and redis.call("GET", call_key(id, "answer")) or nil
end
