--- @include "./backlog.lua"

-- session.pending lists its calls in the order of their admission, as { id, lane, class, state }.
-- A lane is the entries of one executor. This list is the only place where order is kept.
local function lane_head(session, lane)
  for _, entry in ipairs(session.pending) do
    if entry.lane == lane and entry.state ~= "deferred" then
      return entry
    end
  end
end

-- The id of the call that may start next in the lane, if one may.
local function next_in_lane(session, lane)
  local head = lane_head(session, lane)
  return head and head.state == "queued" and head.id or nil
end

local function leave_lane(session, id)
  for index, entry in ipairs(session.pending) do
    if entry.id == id then
      return table.remove(session.pending, index)
    end
  end
end

-- A copy, so that the caller may end calls as it goes.
local function entries_where(session, field, value)
  local entries = {}
  for _, entry in ipairs(session.pending) do
    if not field or entry[field] == value then
      table.insert(entries, entry)
    end
  end
  return entries
end

-- Puts an unowned session in the line of its most urgent queued call, and in no other.
local function update_backlog(session)
  local wanted
  if not session.owner then
    for _, entry in ipairs(entries_where(session, "state", "queued")) do
      wanted = wanted == "waiting" and wanted or entry.class
    end
  end
  if wanted ~= session.backlog then
    if session.backlog then
      leave_backlog(session.backlog, session.tenant, session.id)
    end
    if wanted then
      join_backlog(wanted, session.tenant, session.id)
    end
    session.backlog = wanted
  end
end
