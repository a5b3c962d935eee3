#!lua
-- Applies changes to a session's saved state. Each write holds all that is not yet known to be
-- stored, and is numbered, so one that comes late is dropped whole.
-- Input: session, epoch, number, removed (a count). Payloads: that many names, then names and parts in turn.
-- Outcomes: saved, fenced.
--- @include "./includes/records.lua"

local session = load_session(input.session)
if not session or not session.owner or session.epoch ~= input.epoch then
  return reply({ outcome = "fenced" })
end

if input.number > session.state_number then
  local state, first_part = session_key(session.id, "state"), input.removed + 1
  for index = first_part, #payloads, 2 do
    redis.call("HSET", state, payloads[index], payloads[index + 1])
  end
  for index = 1, input.removed do
    redis.call("HDEL", state, payloads[index])
  end
  session.state_number = input.number
end
-- Written by a copy too, so that a WAIT after it covers the state.
save_session(session)
return reply({ outcome = "saved" })
