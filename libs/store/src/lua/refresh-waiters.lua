#!lua flags=allow-oom
-- Renews the presence of a node's callers.
-- Input: waiters. Returns the ids of their calls that have ended.
--- @include "./includes/records.lua"
--- @include "@onetake/idempotency/lua/presence.lua"

local ended = {}
for _, waiter in ipairs(input.waiters) do
  local call = load_call(waiter.callId)
  if not call or not is_pending(call) then
    table.insert(ended, waiter.callId)
  elseif waiter.callerId and not call.pinned then
    caller_stays(call.id, waiter.callerId, policy.caller_ttl_ms, call.grace_ms)
  end
end
return reply({ ended = listed(ended) })
