-- The late reserve. Work on a lease that has lapsed is payable, so a lease lapses only if its
-- price can be set aside. That bounds what a batch can owe beyond its budget.

local LATE_SECONDS = 86400  -- for which the price stays set aside

local function late_room(batch)
  local allowance = math.floor(number(batch, 'late_share') * number(batch, 'budget_ms'))
  allowance = math.max(allowance, number(batch, 'least_late_ms'))
  return allowance - number(batch, 'late_ms') - number(batch, 'late_reserved_ms')
end

-- A named worker is paid once for a task, so their leases on it share one place.
local function place_of(task, secret)
  local worker = read_lease(task, secret).worker
  return task.id .. ' ' .. (worker == '' and secret or redis.sha1hex(worker))
end

local function reserve_late(task, now)
  local place = place_of(task, task.holder)
  if not redis.call('ZSCORE', 'leases:lapsed', place) then
    local is_full = late_room(task.batch) < tonumber(task.price_ms)
    set(task.batch, 'late_reserve_full', is_full and 1 or 0)
    if is_full then return false end
    add(task.batch, 'late_reserved_ms', task.price_ms)
  end
  redis.call('ZADD', 'leases:lapsed', now + LATE_SECONDS, place)
  return true
end

local function free_place(place, task)
  if redis.call('ZREM', 'leases:lapsed', place) == 1 and task then
    add(task.batch, 'late_reserved_ms', -task.price_ms)
  end
end

local function free_late(task, secret) free_place(place_of(task, secret), task) end

local function free_old_places(now)
  for _, place in ipairs(redis.call('ZRANGE', 'leases:lapsed', '-inf', now, 'BYSCORE', 'LIMIT', 0, 200)) do
    free_place(place, read_task(string.match(place, '%S+')))
  end
end
