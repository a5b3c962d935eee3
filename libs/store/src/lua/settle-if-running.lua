#!lua flags=allow-oom
-- Stores a started call's one answer and wakes its callers.
-- Input: call, worker, token, lost (set by the sweeper alone), blob (a staged answer),
-- capture_ms, browser ("lost" or "closed", when the session's ends with this call),
-- next (a ticket for the lane's next call), and start_next (whether its executor is ready now).
-- Payloads: the news, the summary, and the answer unless it is a blob.
-- Outcomes: settled or fenced, with `next`, which is as the reply of start-if-queued.lua; not_staged.
--- @include "./includes/ownership.lua"
--- @include "./includes/starting.lua"

local INLINE_NEWS_BYTES = 4096

local call = load_call(input.call)
local session = call and load_session(call.session)

local function with_next(outcome, start, ...)
  return reply({ outcome = outcome, next = start }, ...)
end

if not is_running_under(call, input) then
  -- A copy says what the first one started. It starts nothing, since its sender may have moved on.
  local id = input.next and redis.call("HGET", worker_key(input.worker, "holds"), input.next.token)
  local follower = id and load_call(id)
  if is_running_under(follower, input.next) then
    return with_next("fenced", started(follower))
  end
  return with_next("fenced", session and skipped(session, call.lane))
end
if input.blob and not is_staged(input.blob) then
  return reply({ outcome = "not_staged" })
end

local news, summary, answer = unpack(payloads)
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
wake_waiters(call.id, news .. "\n" .. (answer and #answer <= INLINE_NEWS_BYTES and answer or ""))
if not session then
  return with_next("settled")
end

local start, record, task
if session.owner == input.worker and generation_of(session) == call.generation then
  session.capturing_until = input.capture_ms and now + input.capture_ms
  if input.browser == "lost" then
    announce_loss(session, true)
  end
  if input.browser and not has_running_call(session) then
    disown(session)
  else
    start = skipped(session, call.lane)
    if start.next and input.start_next then
      start, record, task = start_if_queued(load_call(start.next), session, input.next)
    end
  end
end
save_session(session)
return with_next("settled", start, record, task)
