-- A batch's life: written in chunks, published, started, topped up, planned, cancelled, deleted.

local MAX_BUDGET_MS = 1e15  -- Lua's numbers are exact well past this

function operations.draft(call)
  if exists(call.batch) then return end
  if redis.call('HEXISTS', 'jobs', call.purge_job_id) == 1 then return {refused = 'batch_deleted'} end
  redis.call('ZADD', 'batches:drafts', clock() + call.seconds, call.batch)
end

local function set_options(batch, options)
  set(batch, 'options', options)
  local rate = tonumber(cjson.decode(options).hourly_rate)
  if rate then set(batch, 'rate', rate, 'first_rate', get(batch, 'first_rate') or rate) end
end

function operations.publish(call)
  local batch = call.batch
  if exists(batch) then return end
  if redis.call('ZREM', 'batches:drafts', batch) == 0 then return {refused = 'batch_deleted'} end
  local now = string.format('%.6f', clock())
  set(batch, 'id', batch, 'created_at', now)
  for field, value in pairs(call.fields) do set(batch, field, value) end
  set_options(batch, call.fields.options)
  if call.webhook then set(batch, 'has_webhook', 1) end
  set_webhook(key(batch), call.webhook)
  describe(call)
  redis.call('SET', key(batch, 'live'), 1)
  redis.call('ZADD', 'batches', now, batch)
  set_done(batch, false)
  start_job(call.job)
  if call.refit then start_refit(batch, call.refit) end
  note_change(batch)
end

local function why_closed(batch)
  if not exists(batch) then return {refused = 'unknown_batch'} end
  if flag(batch, 'cancelled') then return {refused = 'batch_cancelled'} end
end

local function reopen(batch, options)
  if options then set_options(batch, options) end
  set_done(batch, false)
  note_change(batch, true)
end

function operations.start(call)
  local batch = call.batch
  local refusal = why_closed(batch)
  if refusal then return refusal end
  if flag(batch, 'started') then
    local is_repeat = (not call.budget_ms or call.budget_ms == number(batch, 'budget_ms'))
      and (not call.options or call.options == get(batch, 'options'))
    return {refused = not is_repeat and 'already_started' or nil}
  end
  set(batch, 'started', 1, 'budget_ms', call.budget_ms or get(batch, 'budget_ms'))
  reopen(batch, call.options)
end

function operations.top_up(call)
  local batch = call.batch
  local refusal = why_closed(batch)
  if refusal then return refusal end
  if number(batch, 'budget_ms') + call.ms > MAX_BUDGET_MS then return {refused = 'budget_too_large'} end
  if redis.call('SADD', key(batch, 'top-ups'), call.request) == 0 then return end
  add(batch, 'budget_ms', call.ms)
  add(batch, 'arrivals', 1)
  reopen(batch, call.options)
end

local function stop_serving(batch)
  redis.call('DEL', key(batch, 'live'))
  redis.call('SREM', 'batches:running', batch)
  redis.call('ZREM', 'batches:offering', batch)
  redis.call('ZREM', 'batches:stalling', batch)
end

function operations.cancel(call)
  if not exists(call.batch) then return {refused = 'unknown_batch'} end
  set(call.batch, 'cancelled', 1)
  stop_serving(call.batch)
  note_change(call.batch)
end

function operations.rule_on_worker(call)
  local batch = call.batch
  if not exists(batch) then return {refused = 'unknown_batch'} end
  if redis.call('HEXISTS', key(batch, 'workers'), call.worker) == 0 then return {refused = 'unknown_worker'} end
  redis.call('HSET', key(batch, 'rulings'), call.worker, call.ruling)
  redis.call(call.ruling == 'barred' and 'SADD' or 'SREM', key(batch, 'barred'), call.worker)
  reopen(batch)
end

function operations.wants_plan(call)
  return {wanted = exists(call.batch) and wants_plan(call.batch)}
end

function operations.tell_webhook(call)
  if tell(key(call.batch), call.news) then queues_to_dispatch.notify = true end
end

function operations.store_plan(call)
  local batch = call.batch
  if not exists(batch) or call.changes < number(batch, 'planned') then return end
  set(batch, 'planned', call.changes, 'replan_at', call.replan_at, 'headline', call.headline)
  set(batch, 'held_back', call.held_back and 1 or 0, 'wants_newcomer', call.wants_newcomer and 1 or 0)
  redis.call('SET', key(batch, 'report'), call.report)
  for _, group in ipairs({'barred', 'cleared'}) do
    redis.call('DEL', key(batch, group))
    for _, worker in ipairs(call[group]) do redis.call('SADD', key(batch, group), worker) end
  end
  if call.refit then start_refit(batch, call.refit) end
  if not call.done or call.changes == number(batch, 'changes') then set_done(batch, call.done) end
  operations.tell_webhook(call)
  if call.changes == number(batch, 'changes') then operations.tell_webhook({batch = batch, news = call.milestones}) end
  plan_if_wanted(batch)
end

-- The batch vanishes at once, but for what its workers are owed. The job then frees what it held, a chunk at a time.
function operations.delete(call)
  if not exists(call.batch) then return {refused = 'unknown_batch'} end
  if call.payments and number(call.batch, 'answered') + number(call.batch, 'late_ms') > 0 then
    redis.call('RENAME', key(call.batch, 'workers'), 'payments:' .. call.batch)
    redis.call('HSET', 'payments', call.batch, call.payments)
  end
  redis.call('DEL', key(call.batch))
  redis.call('ZREM', 'batches', call.batch)
  forget_webhook(key(call.batch))
  stop_serving(call.batch)
  start_job(call.job)
end

function operations.discard_draft(call)
  if redis.call('ZREM', 'batches:drafts', call.batch) == 1 then start_job(call.job) end
end

function operations.purge_records(call)
  for _, id in ipairs(call.tasks) do
    redis.call('ZREM', 'leases', id)
    redis.call('DEL', 'task:' .. id)
  end
  redis.call('HDEL', key(call.batch, call.part), unpack(call.fields))
end

function operations.purge_images(call)
  redis.call('HDEL', key(call.batch, 'indices'), unpack(call.images))
end

function operations.purge_rest(call)
  local batch = call.batch
  for _, receipt in ipairs(redis.call('ZRANGE', key(batch, 'receipts'), 0, -1)) do redis.call('UNLINK', receipt) end
  redis.call('UNLINK', key(batch, 'receipts'))
  for _, link in ipairs(redis.call('LRANGE', key(batch, 'links'), 0, -1)) do
    redis.call('UNLINK', 'link:' .. link)
  end
  for _, kind in ipairs(KINDS) do redis.call('UNLINK', key(batch, 'waiting:' .. kind)) end
  for part in string.gmatch('summaries survey-summaries touched entries fields places report workers barred cleared tried by_switch rulings top-ups links', '%S+') do
    redis.call('UNLINK', key(batch, part))
  end
end
