--- @include "./prelude.lua"

-- Tells every node that the call has ended. A message can be lost, so waiters also ask.
local function wake_waiters(id, news)
  redis.call("PUBLISH", prefix .. "ended", id .. " " .. news)
end
