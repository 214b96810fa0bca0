-- Taking an answer: counted and charged once, or kept as late work.

local function credit(batch, worker, amounts)
  local workers = key(batch, 'workers')
  local tally = cjson.decode(redis.call('HGET', workers, worker) or '{}')
  for field, amount in pairs(amounts) do tally[field] = (tally[field] or 0) + amount end
  redis.call('HSET', workers, worker, cjson.encode(tally))
end

-- Owe a worker `ms` at an hourly rate, which later changes to the batch's rate leave alone.
local function owe(batch, worker, field, ms, rate)
  local priced_ms, cost = rate and ms or 0, (rate or 0) * ms / 3.6e6
  credit(batch, worker, {[field] = ms, priced_ms = priced_ms, cost = cost})
  if field == 'late_ms' then add(batch, field, ms) end
  add(batch, 'priced_ms', priced_ms)
  redis.call('HINCRBYFLOAT', key(batch), 'cost', cost)
end

-- A worker can hold several leases on a task, as each expires, but is paid for it only once.
local function earlier_payment(task, worker)
  local paid = worker ~= '' and redis.call('HGET', 'task:' .. task.id, 'paid:' .. worker)
  if paid == '1' then return {ms = task.price_ms} end  -- as format 1 noted it
  return paid and cjson.decode(paid)
end

local function pay(task, worker, field, ms)
  local rate = tonumber(get(task.batch, 'rate'))
  owe(task.batch, worker, field, ms, rate)
  redis.call('HSET', 'task:' .. task.id, 'paid:' .. worker, cjson.encode({ms = ms, rate = rate}))
end

local function charge(task, call)
  local batch, spent = task.batch, 'spent_ms:' .. task.purpose
  add(batch, 'reserved_ms', -task.price_ms)
  add(batch, spent, call.price_ms)
  redis.call('HINCRBY', 'batches:totals', spent, call.price_ms)
  local late = earlier_payment(task, call.worker)
  if late then owe(batch, call.worker, 'late_ms', -late.ms, late.rate) end
  pay(task, call.worker, 'charged_ms', call.price_ms)
  redis.call('SREM', key(batch, 'tried'), call.worker)
  credit(batch, call.worker, {[task.kind] = 1, real_seconds = call.seconds})
  if call.seconds and call.units > 0 then
    add(batch, 'timed:' .. task.kind, call.units)
    add(batch, 'timed_ms:' .. task.kind, math.floor(call.seconds * 1000 + 0.5))
  end
end

operations.answer = on_lease(function(call, task, lease)
  if lease.fingerprint then
    if lease.fingerprint ~= call.fingerprint then return {refused = 'already_answered'} end
    return {late = lease.late, unpaid = lease.unpaid}
  end
  if lease.released then return {refused = 'lease_released'} end

  free_late(task, call.lease)
  local has_room = late_room(task.batch) >= call.price_ms
  lease.late = why_lost(task, call.lease, lease)
  if not lease.late and has_room and is_among(call.worker, task.excluded) then
    -- The platform took the task before it knew the worker. Don't let it waste work that way again.
    lease.late = 'same_worker'
    redis.call('HSET', 'task:' .. task.id, 'needs_name', 1)
    give_back(task)
  end
  if lease.late then
    lease.answer = call.answer
    credit(task.batch, call.worker, {late = 1, real_seconds = call.seconds})
    if not earlier_payment(task, call.worker) then
      if has_room then pay(task, call.worker, 'late_ms', call.price_ms) else lease.unpaid = true end
    end
  else
    move_task(task, 'answered')
    charge(task, call)
    start_job(call.job)
  end
  lease.fingerprint = call.fingerprint
  write_lease(task, call.lease, lease)
  count_on_link(lease, 'used', 1)
  count_on_link(lease, 'answered', 1)
  return {late = lease.late, unpaid = lease.unpaid}
end)
