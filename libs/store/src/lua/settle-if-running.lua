#!lua flags=allow-oom
-- Stores a started call's one answer and wakes its callers.
-- Input: call, worker, token, lost (set by the sweeper alone), blob (a staged answer), news,
-- capture_ms, browser ("lost" or "closed", when the session's ends with this call).
-- Payloads: the summary, and the answer unless it is a blob.
-- Outcomes: settled or fenced, with the call that may start next; not_staged.
--- @include "./includes/ownership.lua"

local INLINE_NEWS_BYTES = 4096

local call = load_call(input.call)
if not call or call.worker ~= input.worker or call.token ~= input.token or call.lost ~= input.lost then
  return reply({ outcome = "fenced" })
end

local session = load_session(call.session)
if call.state ~= "running" then
  -- A copy, whose sender has yet to learn what may start next.
  return reply({ outcome = "fenced", next = session and next_in_lane(session, call.lane) })
end
if input.blob and not is_staged(input.blob) then
  return reply({ outcome = "not_staged" })
end

local summary, answer = ARGV[FIRST_PAYLOAD], ARGV[FIRST_PAYLOAD + 1]
end_call(call, session)
if call.key_slot then
  retain_counted_key(call.tenant, call.key_slot)
end
if input.blob then
  adopt_blob(input.blob)
  redis.call("SET", call_key(call.id, "summary"), summary)
else
  redis.call("MSET", call_key(call.id, "summary"), summary, call_key(call.id, "answer"), answer)
end
call.state, call.answer_blob = "settled", input.blob
retain_call(call, #summary + (input.blob and input.blob.size or #answer))

local next_call
if session then
  if session.owner == input.worker and generation_of(session) == call.generation then
    session.capturing_until = input.capture_ms and now + input.capture_ms
    if input.browser == "lost" then
      announce_loss(session, true)
    end
    if input.browser and not has_running_call(session) then
      disown(session)
    else
      next_call = next_in_lane(session, call.lane)
    end
  end
  save_session(session)
end

wake_waiters(call.id, input.news .. "\n" .. (answer and #answer <= INLINE_NEWS_BYTES and answer or ""))
return reply({ outcome = "settled", next = next_call })
