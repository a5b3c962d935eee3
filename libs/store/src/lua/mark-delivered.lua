#!lua flags=allow-oom
-- Notes that answers have reached a caller, which lets them be dropped for space. Input: calls.
--- @include "./includes/retention.lua"

for _, id in ipairs(input.calls) do
  local call = load_call(id)
  if call and not is_stub(call) and call.state == "settled" and not call.delivered then
    mark_delivered(call)
    save_call(call)
    make_room(call.tenant)
  end
end
return reply({})
