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
  local state, first_part = session_key(session.id, "state"), FIRST_PAYLOAD + input.removed
  for index = first_part, #ARGV, 2 do
    redis.call("HSET", state, ARGV[index], ARGV[index + 1])
  end
  for index = FIRST_PAYLOAD, first_part - 1 do
    redis.call("HDEL", state, ARGV[index])
  end
  session.state_number = input.number
end
-- Written by a copy too, so that a WAIT after it covers the state.
save_session(session)
return reply({ outcome = "saved" })
