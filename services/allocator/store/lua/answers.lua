-- Taking an answer: counted and charged once, or kept as late work.

local function credit(batch, worker, amounts)
  local workers = key(batch, 'workers')
  local tally = cjson.decode(redis.call('HGET', workers, worker) or '{}')
  for field, amount in pairs(amounts) do tally[field] = (tally[field] or 0) + amount end
  redis.call('HSET', workers, worker, cjson.encode(tally))
end

-- A worker can hold several leases on a task, as each expires, but is paid for it only once.
-- Returns whether this is their first payment for it.
local function note_payment(task, worker)
  return worker == '' or redis.call('HSETNX', 'task:' .. task.id, 'paid:' .. worker, 1) == 1
end

local function charge(task, worker, seconds)
  local batch, spent = task.batch, 'spent_ms:' .. task.purpose
  add(batch, 'reserved_ms', -task.price_ms)
  add(batch, spent, task.price_ms)
  redis.call('HINCRBY', 'batches:totals', spent, task.price_ms)
  local late_ms = note_payment(task, worker) and 0 or -task.price_ms
  credit(batch, worker, {[task.kind] = 1, charged_ms = task.price_ms, late_ms = late_ms, real_seconds = seconds})
  if seconds then
    add(batch, 'timed:' .. task.kind, 1)
    add(batch, 'timed_ms:' .. task.kind, math.floor(seconds * 1000 + 0.5))
  end
end

operations.answer = on_lease(function(call, task, lease)
  if lease.fingerprint then
    if lease.fingerprint ~= call.fingerprint then return {refused = 'already_answered'} end
    return {late = lease.late}
  end
  if lease.released then return {refused = 'lease_released'} end
  if lacks_room(task, call.lease, lease) then return {refused = 'link_full'} end

  lease.late = why_lost(task, call.lease, lease)
  if not lease.late and is_among(call.worker, task.excluded) then
    -- The platform took the task before it knew the worker. Don't let it waste work that way again.
    lease.late = 'same_worker'
    redis.call('HSET', 'task:' .. task.id, 'needs_name', 1)
    give_back(task)
  end
  if lease.late then
    lease.answer = call.answer
    local late_ms = note_payment(task, call.worker) and task.price_ms or 0
    credit(task.batch, call.worker, {late = 1, late_ms = late_ms, real_seconds = call.seconds})
  else
    move_task(task, 'answered')
    charge(task, call.worker, call.seconds)
    start_job(call.job)
  end
  lease.fingerprint = call.fingerprint
  write_lease(task, call.lease, lease)
  count_on_link(lease, 'used', 1)
  count_on_link(lease, 'answered', 1)
  return {late = lease.late}
end)
