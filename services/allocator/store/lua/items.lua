-- One change to one item, with the task, the money and the machine work that go with it.

local PRECEDENCE = 1e12  -- more turns than a batch ever has

local function free_ms(batch)
  local free = number(batch, 'budget_ms') - number(batch, 'reserved_ms')
  for _, purpose in ipairs(PURPOSES) do free = free - number(batch, 'spent_ms:' .. purpose) end
  return free
end

local function open_task(batch, id, fields)
  for field, value in pairs(fields) do redis.call('HSET', 'task:' .. id, field, value) end
  local task = read_task(id)
  task.turn, task.holder = add(batch, 'turns', 1) - fields.precedence * PRECEDENCE, ''
  add(batch, 'reserved_ms', task.price_ms)
  move_task(task, 'waiting')
end

function operations.edit_item(call)
  local batch = call.batch
  if not exists(batch) then return {refused = 'unknown_batch'} end
  if redis.call('HGET', key(batch, 'items'), call.index) ~= call.before then return {refused = 'stale'} end
  if (call.opened or call.reopens) and flag(batch, 'cancelled') then return {refused = 'batch_cancelled'} end

  local withdrawn = call.withdrawn and read_task(call.withdrawn)
  if withdrawn and withdrawn.state == 'answered' then return {refused = 'just_answered'} end
  local available = free_ms(batch) + (withdrawn and withdrawn.price_ms or 0)
  if call.opened and call.opened.price_ms > available then return {refused = 'budget_spent'} end
  if withdrawn and withdrawn.state == 'leased' then
    if not (call.takes_from_hand and reserve_late(withdrawn, clock())) then return {refused = 'in_hand'} end
  end

  if withdrawn then
    add(batch, 'reserved_ms', -withdrawn.price_ms)
    move_task(withdrawn, 'withdrawn')
  end
  if call.opened then open_task(batch, call.opened.id, call.opened) end
  if call.opened or call.reopens then set_done(batch, false) end
  if call.job then start_job(call.job) end

  redis.call('HSET', key(batch, 'items'), call.index, call.item.body)
  redis.call('HSET', key(batch, 'summaries'), call.index, call.item.summary)
  redis.call('ZREM', key(batch, 'places'), unpack(call.old_places))
  for _, place in ipairs(call.item.places) do redis.call('ZADD', key(batch, 'places'), 0, place) end
  for field, amount in pairs(call.counts) do add(batch, field, amount) end
  for field, amount in pairs(call.totals) do redis.call('HINCRBYFLOAT', 'batches:totals', field, amount) end
  note_change(batch, call.by_operator)
end
