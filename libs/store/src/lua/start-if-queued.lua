#!lua flags=allow-oom
-- Input: call, worker, token, and for a session's call: session, lane, epoch, revision.
-- Outcomes: started (payloads: the record and the task); skipped, with the call that may start instead;
-- stale, when the worker must first catch up with the session's revision; held, when the call must wait.
--- @include "./includes/starting.lua"

local call = load_call(input.call)
if is_running_under(call, input) then
  return reply(started(call))
end

local session, was_queued = load_session(input.session), call and call.state == "queued"
local outcome, record, task = start_if_queued(call, session, input)
if session and was_queued and call.state ~= "queued" then
  save_session(session)
end
return reply(outcome, record, task)
