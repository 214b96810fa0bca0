-- Handing tasks out. A task's `holder` is its latest lease, which outlives its expiry: until
-- someone else takes the task, it can still be renewed or answered.

local MAX_LOOKS = 1000  -- restricted tasks that one call will pass over
local MAX_WORKERS = 10000  -- of those who have only asked: an id in a link can be made up
local LEASES_A_TASK = 10  -- what a link may take in all, so that giving tasks back is no way to browse
local NUDGE_SECONDS = 1
local KINDS_SECONDS = 3600  -- for which the kinds that a worker asked for are remembered
local FULL_RESERVE_SECONDS = 5  -- until a lease that could not lapse is tried again

-- By then its place in the late reserve would have been given up too.
local function is_long_overdue(task, now)
  redis.call('HSETNX', 'task:' .. task.id, 'overdue_since', now)
  return now - redis.call('HGET', 'task:' .. task.id, 'overdue_since') >= LATE_SECONDS
end

local function expire_leases(now)
  for _, id in ipairs(redis.call('ZRANGE', 'leases', '-inf', now, 'BYSCORE', 'LIMIT', 0, 200)) do
    local task = read_task(id)
    if not task then
      redis.call('ZREM', 'leases', id)
    elseif reserve_late(task, now) or is_long_overdue(task, now) then
      move_task(task, 'waiting')
      redis.call('HINCRBY', 'batches:totals', 'leases_expired', 1)
    else
      redis.call('ZADD', 'leases', now + FULL_RESERVE_SECONDS, id)
    end
  end
end

function operations.sweep(call)
  local now = clock() + call.ahead_seconds
  free_old_places(now)
  expire_leases(now)
  for _, batch in ipairs(redis.call('ZRANGE', 'batches:stalling', '-inf', now, 'BYSCORE', 'LIMIT', 0, 100)) do
    redis.call('ZREM', 'batches:stalling', batch)
    note_change(batch, true)
    set(batch, 'stalled', get(batch, 'changes'))
  end
  return {drafts = redis.call('ZRANGE', 'batches:drafts', '-inf', now, 'BYSCORE', 'LIMIT', 0, 10)}
end

local function is_among(worker, list)
  for _, name in ipairs(cjson.decode(list)) do
    if name == worker then return true end
  end
  return false
end

-- Also returns whether being refused it is a sign that the batch lacks workers.
local function may_take(batch, id, worker)
  local excluded, only, needs_name, purpose = unpack(redis.call(
    'HMGET', 'task:' .. id, 'excluded', 'only', 'needs_name', 'purpose'))
  local is_allowed = not (needs_name and worker == '') and not is_among(worker, excluded)
  if only ~= '[]' then
    is_allowed = is_allowed and is_among(worker, only)
  elseif purpose == 'gold' then
    is_allowed = is_allowed and redis.call('SISMEMBER', key(batch, 'cleared'), worker) == 0
  end
  return is_allowed, purpose ~= 'gold'
end

local function is_barred(batch, worker)
  return redis.call('SISMEMBER', key(batch, 'barred'), worker) == 1
end

local function asked_kinds_key(batch, worker) return 'asked-kinds:' .. batch .. ':' .. worker end

local function note_kinds(call)
  local name = asked_kinds_key(call.batch, call.worker)
  if #call.kinds == #KINDS then return redis.call('DEL', name) end
  redis.call('SET', name, cjson.encode(call.kinds), 'EX', KINDS_SECONDS)
end

local function was_handed_back(id, worker)
  local holder = redis.call('HGET', 'task:' .. id, 'holder')
  local lease = holder and read_lease({id = id}, holder)
  return lease and lease.released and lease.worker == worker
end

-- `search.ranks` remembers how far into each queue this call's worker has been refused.
-- A call with no `count` asks whether the worker may finish. They are not held to the kinds that
-- they left out when they last asked, nor to a task that they handed back.
local function find_task(batch, call, search)
  local best, best_turn = nil, math.huge
  local is_finishing = not call.count
  local asked = is_finishing and redis.call('GET', asked_kinds_key(batch, call.worker))
  for _, kind in ipairs(asked and cjson.decode(asked) or call.kinds) do
    local waiting = key(batch, 'waiting:' .. kind)
    while true do
      local rank = search.ranks[waiting] or 0
      local id, turn = unpack(redis.call('ZRANGE', waiting, rank, rank, 'WITHSCORES'))
      if not id or tonumber(turn) > best_turn then break end
      local is_allowed, is_needed = may_take(batch, id, call.worker)
      if is_allowed and not (is_finishing and was_handed_back(id, call.worker)) then
        best, best_turn = id, tonumber(turn)
        break
      end
      search.was_refused = search.was_refused or is_needed
      if search.looks >= MAX_LOOKS then break end
      search.ranks[waiting], search.looks = rank + 1, search.looks + 1
    end
  end
  return best and read_task(best)
end

local function meet_worker(batch, worker)
  local workers = key(batch, 'workers')
  if worker == '' or redis.call('HLEN', workers) >= MAX_WORKERS then return end
  local is_new = redis.call('HSETNX', workers, worker, '{}') == 1
  -- Each comes to the rescue once between answers, so that asking alone keeps no batch open.
  if flag(batch, 'wants_newcomer') and redis.call('SADD', key(batch, 'tried'), worker) == 1 then
    add(batch, 'arrivals', 1)
    if is_new or flag(batch, 'done') then reopen(batch) else note_change(batch) end
  end
end

local function hold(task, seconds)
  local expires_at = clock() + seconds
  redis.call('HDEL', 'task:' .. task.id, 'overdue_since')
  move_task(task, 'leased', expires_at)
  return {secret = task.holder, terms = task.terms, seconds = seconds, expires_at = expires_at}
end

local function give_lease(task, secret, call)
  local seconds = call.seconds or number(task.batch, 'lease_seconds')
  write_lease(task, secret, {worker = call.worker, link = call.link, seconds = seconds})
  task.holder = secret
  if task.purpose == 'gold' and call.worker ~= '' then  -- one test each, until the next plan
    redis.call('SADD', key(task.batch, 'cleared'), call.worker)
  end
  if call.link ~= '' then redis.call('HINCRBY', 'link:' .. call.link, 'granted', 1) end
  redis.call('ZREM', 'batches:stalling', task.batch)
  return hold(task, seconds)
end

local function lease_from(batch, call, search, leases)
  meet_worker(batch, call.worker)
  if redis.call('HEXISTS', key(batch, 'workers'), call.worker) == 1 then
    redis.call(call.quick_kinds and 'SADD' or 'SREM', key(batch, 'by_switch'), call.worker)
  end
  local had = #leases
  search.was_refused = is_barred(batch, call.worker)
  if not search.was_refused then
    while #leases < call.count do
      local task = call.quick_kinds and find_task(batch, {worker = call.worker, count = call.count, kinds = call.quick_kinds}, search)
      task = task or find_task(batch, call, search)
      if not task then break end
      table.insert(leases, give_lease(task, call.secrets[#leases + 1], call))
    end
  end
  if search.was_refused and #leases == had and number(batch, 'waiting') > 0 then
    if redis.call('HEXISTS', key(batch, 'workers'), call.worker) == 1 then
      redis.call('SADD', key(batch, 'tried'), call.worker)
    end
    redis.call('ZADD', 'batches:stalling', 'NX', clock() + number(batch, 'patience_seconds'), batch)
  end
end

-- Someone is idle, so ask the planner for what it has been holding back.
local function nudge(batch, worker)
  meet_worker(batch, worker)
  local is_due = clock() >= number(batch, 'nudged_at') + NUDGE_SECONDS
  if is_due and flag(batch, 'held_back') and not is_barred(batch, worker) then
    set(batch, 'nudged_at', clock())
    note_change(batch, true)
  end
end

local function read_link(id, worker)
  local batch, revoked, cap, quota, used, answered, used_by, answered_by, granted = unpack(redis.call(
    'HMGET', 'link:' .. id, 'batch', 'revoked', 'max_tasks', 'tasks_per_worker',
    'used', 'answered', 'used:' .. worker, 'answered:' .. worker, 'granted'))
  local function reached(count, limit) return (tonumber(count) or 0) >= (tonumber(limit) or math.huge) end
  return {
    is_closed = not batch or revoked == '1' or not exists(batch),
    has_room = not reached(used, cap) and not reached(used_by, quota),
    is_full = reached(answered, cap) or reached((tonumber(granted) or 0) / LEASES_A_TASK, cap),
    is_worker_done = reached(answered_by, quota),
  }
end

-- The ending that a worker has been shown. Restoring a barred worker lets them go on.
local function kept_ending(link, batch, worker)
  local ending = redis.call('HGET', 'link:' .. link, 'ending:' .. worker)
  return (ending ~= 'stopped' or is_barred(batch, worker)) and ending
end

local function is_finished(batch, worker)
  if not batch then return redis.call('SCARD', 'batches:running') == 0 end
  return flag(batch, 'done') or flag(batch, 'cancelled') or is_barred(batch, worker)
end

-- A worker who has moved to another browser need not wait for the leases that they left behind.
-- Those lapse now, so work that was begun on them can still be sent.
local function reclaim(call)
  local now = clock()
  local latest = now + number(call.batch, 'lease_seconds')
  for _, id in ipairs(redis.call('ZRANGE', 'leases', latest, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, MAX_LOOKS)) do
    local task = redis.call('HGET', 'task:' .. id, 'batch') == call.batch and read_task(id)
    local lease = task and read_lease(task, task.holder)
    if lease and lease.worker == call.worker and lease.link == call.link and reserve_late(task, now) then
      move_task(task, 'waiting')
    end
  end
end

-- A receipt holds its tasks' terms, so each batch lists those that must go when it does.
local function keep_receipt(receipt, leases)
  local seconds, now = math.ceil(leases[1].seconds), clock()
  redis.call('SET', receipt, cjson.encode(leases), 'EX', seconds)
  for _, lease in ipairs(leases) do
    local receipts = key(cjson.decode(lease.terms).batch, 'receipts')
    redis.call('ZREMRANGEBYSCORE', receipts, '-inf', now - 1)
    redis.call('ZADD', receipts, now + seconds, receipt)
  end
end

function operations.lease(call)
  local link = call.link ~= '' and read_link(call.link, call.worker)
  if link and link.is_closed then return {refused = 'link_revoked'} end
  if call.batch and not exists(call.batch) then return {refused = 'unknown_batch'} end
  local receipt = call.request and 'lease-receipt:' .. call.request
  local earlier = receipt and redis.call('GET', receipt)
  if earlier then return {leases = cjson.decode(earlier)} end
  if link and (link.is_worker_done or kept_ending(call.link, call.batch, call.worker)) then return {finished = true} end
  if link and link.is_full then return {refused = 'link_full'} end

  expire_leases(clock())
  if call.reclaim and call.batch then reclaim(call) end
  if link then note_kinds(call) end
  if link and not read_link(call.link, call.worker).has_room then return {finished = false} end
  local leases, search = {}, {ranks = {}, looks = 0}
  for _, batch in ipairs(call.batch and {call.batch} or redis.call('ZRANGE', 'batches:offering', 0, 99)) do
    if #leases < call.count and not flag(batch, 'cancelled') then lease_from(batch, call, search, leases) end
  end
  if #leases < call.count then
    for _, batch in ipairs(call.batch and {call.batch} or redis.call('SRANDMEMBER', 'batches:running', 10)) do
      nudge(batch, call.worker)
    end
  end
  if #leases == 0 then return {finished = is_finished(call.batch, call.worker)} end
  if receipt then keep_receipt(receipt, leases) end
  return {leases = leases}
end

-- Wraps an operation on a lease that was really given, through a link that is still open.
local function on_lease(operation)
  return function(call)
    local task = read_task(call.task)
    if not task then return {refused = 'unknown_task'} end
    local lease = read_lease(task, call.lease)
    if not lease then return {refused = 'unknown_lease'} end
    if call.link and call.link ~= lease.link then return {refused = 'other_link'} end
    if lease.link ~= '' and read_link(lease.link, lease.worker).is_closed then return {refused = 'link_revoked'} end
    return operation(call, task, lease)
  end
end

local function why_lost(task, secret, lease)
  if lease.released then return 'lease_released' end
  if task.state == 'withdrawn' then return 'task_withdrawn' end
  if task.holder ~= secret or lease.late then return 'task_taken' end
  if task.state == 'answered' then return 'already_answered' end
end

-- A lease that has lapsed gave its place in the link's allowance back, and needs one to be renewed.
local function lacks_room(task, secret, lease)
  local is_held = task.state == 'leased' and task.holder == secret
  return lease.link ~= '' and not is_held and not read_link(lease.link, lease.worker).has_room
end

operations.inspect = on_lease(function(call, task, lease)
  return {terms = task.terms, lost = why_lost(task, call.lease, lease), worker = lease.worker, fingerprint = lease.fingerprint}
end)

operations.renew = on_lease(function(call, task, lease)
  local refusal = why_lost(task, call.lease, lease) or (lacks_room(task, call.lease, lease) and 'link_full')
  if refusal then return {refused = refusal} end
  free_late(task, call.lease)
  return hold(task, lease.seconds)
end)

-- The task goes to the back of the queue, or whoever passed it up would get it straight back.
local function give_back(task)
  task.turn = add(task.batch, 'turns', 1)
  move_task(task, 'waiting')
end

operations.release = on_lease(function(call, task, lease)
  if lease.released or lease.fingerprint then return end
  if not why_lost(task, call.lease, lease) then give_back(task) end
  lease.released = true
  write_lease(task, call.lease, lease)
  free_late(task, call.lease)
end)
