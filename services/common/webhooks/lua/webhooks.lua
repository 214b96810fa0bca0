-- Put after enqueue.lua, to let a script tell a webhook of a change in the same atomic step.
-- An `owner` is the key of a batch or a session.
--
-- webhook:<owner>  hash. `target`: the address and secret; `disabled`: it has answered 410;
--                  `delivery:<id>`: a recent delivery; `told:<id>`: the event has had one

local function set_webhook(owner, target)
  if target and target ~= '' then redis.call('HSET', 'webhook:' .. owner, 'target', target) end
end

-- Returns whether any of the events is new.
local function tell(owner, events)
  local key, is_any_new = 'webhook:' .. owner, false
  if #events == 0 or redis.call('HEXISTS', key, 'target') == 0 then return false end
  if redis.call('HEXISTS', key, 'disabled') == 1 then return false end
  for _, event in ipairs(events) do
    if redis.call('HSETNX', key, 'told:' .. event.id, 1) == 1 then
      redis.call('HSET', key, 'delivery:' .. event.id, event.delivery)
      enqueue(event.job)
      is_any_new = true
    end
  end
  return is_any_new
end

-- A job that waits to try again is woken, and finds its guard gone.
local function forget_webhook(owner)
  local fields = redis.call('HKEYS', 'webhook:' .. owner)
  redis.call('DEL', 'webhook:' .. owner)
  for _, field in ipairs(fields) do
    local id = string.match(field, '^delivery:(.+)')
    if id then redis.call('ZADD', 'jobs:notify:running', 'XX', 0, 'notify:' .. id) end
  end
end
