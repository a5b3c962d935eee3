-- What every script is given. What follows a script's includes is run once for each request in ARGV,
-- as the body of a function of `input` and `payloads`: see `serve`.
local prefix = KEYS[1]
-- The node writes its settings in here, so that no run has to parse them.
local policy = POLICY

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- Orders the events of one millisecond.
local now_us = time[1] * 1000000 + time[2]

-- Functions that write what an include has gathered over the requests.
local last_writes = {}

-- A request is its input as JSON, a count, and that many opaque payloads. One that fails is
-- answered with its error, and does not keep the others from their replies.
local function serve(handle)
  local function run(first, last)
    local payloads = {}
    for index = first + 2, last do
      payloads[index - first - 1] = ARGV[index]
    end
    return handle(cjson.decode(ARGV[first]), payloads)
  end

  local replies, first = {}, 1
  while ARGV[first] do
    local last = first + 1 + ARGV[first + 1]
    local _, result = pcall(run, first, last)
    replies[#replies + 1] = result
    first, now_us = last + 1, now_us + 1
  end
  for _, write in ipairs(last_writes) do
    write()
  end
  return replies
end

-- A request's reply: a named outcome, then any opaque payloads.
local function reply(outcome, ...)
  return { cjson.encode(outcome), ... }
end

-- cjson would encode an empty list as an object, so it is left out.
local function listed(list)
  return #list > 0 and list or nil
end

local function read_record(key)
  local json = redis.call("GET", key)
  return json and cjson.decode(json) or nil
end
