-- One change to some items and at most one survey, with the task, the money and the machine work that go with it.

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

local function is_stale(call)
  local batch = call.batch
  local function differs(part, field, digest)
    return redis.sha1hex(redis.call('HGET', key(batch, part), field) or '') ~= digest
  end
  for _, read in ipairs(call.read) do
    if differs('items', read[1], read[2]) then return true end
  end
  return (call.survey and differs('surveys', call.survey.number, call.survey.digest))
    or (call.first_new and call.first_new ~= number(batch, 'items'))
    or (call.entry and call.entry.number ~= number(batch, 'entries'))
end

function operations.commit(call)
  local batch = call.batch
  if not exists(batch) then return {refused = 'unknown_batch'} end
  if is_stale(call) then return {refused = 'stale'} end
  if (call.opened or call.reopens) and flag(batch, 'cancelled') then return {refused = 'batch_cancelled'} end

  local withdrawn = call.withdrawn and read_task(call.withdrawn)
  if withdrawn and withdrawn.state == 'answered' then return {refused = 'just_answered'} end
  local available = free_ms(batch) + (withdrawn and withdrawn.price_ms or 0)
  if call.opened and call.opened.price_ms > available then return {refused = 'budget_spent'} end
  if withdrawn and withdrawn.state == 'leased' then
    local may_take = call.takes_from_hand and #call.read == 1  -- the work on others is still wanted
    if not (may_take and reserve_late(withdrawn, clock())) then return {refused = 'in_hand'} end
  end

  if withdrawn then
    add(batch, 'reserved_ms', -withdrawn.price_ms)
    move_task(withdrawn, 'withdrawn')
  end
  if call.opened then open_task(batch, call.opened.id, call.opened) end
  if call.opened or call.reopens then set_done(batch, false) end
  for _, job in ipairs(call.jobs) do start_job(job) end

  if call.entry then write_entry(batch, call.entry) end
  if call.survey then write_survey(batch, call.survey) end
  for _, item in ipairs(call.items) do write_item(batch, item) end
  for field, amount in pairs(call.counts) do add(batch, field, amount) end
  for field, amount in pairs(call.totals) do redis.call('HINCRBYFLOAT', 'batches:totals', field, amount) end
  -- What the searches found must not wait to be planned on until people answer.
  local is_urgent = call.by_operator or ((call.counts.searching or 0) < 0 and number(batch, 'searching') == 0)
  if call.survey then note_growth(batch, is_urgent) else note_change(batch, is_urgent) end
end
