--- @include "./prelude.lua"

-- Every node touches the clock several times a second. A gap means that Redis was away, and that
-- nobody could renew anything. For a while after one, a missing lease or presence proves nothing.
local TOUCH_MS = 200

local held_until

-- Returns when the hold ends, or nil if there is none.
local function hold_ends_at()
  if not held_until then
    local clock = read_record(prefix .. "clock") or { touched_at = now, held_until = 0 }
    local gap_ms = now - clock.touched_at
    if gap_ms > policy.outage_gap_ms then
      clock.held_until = now + policy.hold_ms
    end
    if gap_ms > TOUCH_MS or not clock.stored then
      clock.touched_at, clock.stored = now, true
      redis.call("SET", prefix .. "clock", cjson.encode(clock))
    end
    held_until = clock.held_until
  end
  return held_until > now and held_until or nil
end
