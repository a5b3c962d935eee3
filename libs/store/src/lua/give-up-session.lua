#!lua flags=allow-oom
-- A worker ends its ownership, with none of the session's calls running.
-- Input: session, worker, epoch, reason. Outcomes: given_up; busy, when a call came just in time.
--   idle: its own sleep_after_seconds.       closed: a close step.
--   evicted: its slot was needed.            lost: a drain, or its browser died.
--   unopened: no browser could be started for it.
--- @include "./includes/ownership.lua"

local session, reason = load_session(input.session), input.reason
if not session or session.owner ~= input.worker or session.epoch ~= input.epoch then
  return reply({ outcome = "given_up" })
end
if (reason == "idle" or reason == "evicted") and #session.pending > 0 then
  return reply({ outcome = "busy" })
end

if reason == "evicted" or reason == "lost" then
  announce_loss(session, false)
elseif reason == "unopened" then
  release_all(session, "queued", "browser_unavailable")
end
disown(session)
save_session(session)
return reply({ outcome = "given_up" })
