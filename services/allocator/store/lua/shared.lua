-- What the other scripts in this folder share. scripts.py joins them, sets KINDS and
-- PURPOSES, and lists the keys.
--
-- An operation takes one table and returns one, with `refused` set if it declined. Redis does not
-- roll a script back, so each makes all its checks before its first write.

local operations = {}
local queues_to_dispatch = {}

local function key(batch, part)
  return 'batch:' .. batch .. (part and ':' .. part or '')
end

local function exists(batch) return redis.call('EXISTS', key(batch)) == 1 end
local function get(batch, field) return redis.call('HGET', key(batch), field) end
local function number(batch, field) return tonumber(get(batch, field)) or 0 end
local function flag(batch, field) return get(batch, field) == '1' end
local function set(batch, ...) redis.call('HSET', key(batch), ...) end
local function add(batch, field, amount) return redis.call('HINCRBY', key(batch), field, amount) end

local function start_job(body)
  enqueue(body)
  queues_to_dispatch[cjson.decode(body).step.queue] = true
end

-- Planning. `changes` counts everything that could alter a plan, and `planned` is the count that
-- the latest plan saw. Nothing is planned until every image has its first mask.

local function wants_plan(batch)
  local planned = number(batch, 'planned')
  if number(batch, 'changes') == planned then return false end
  local is_urged = flag(batch, 'cancelled') or (planned > 0 and number(batch, 'urged') > planned)
  return is_urged or number(batch, 'busy') <= number(batch, 'replan_at')
end

local function plan_if_wanted(batch)
  if wants_plan(batch) then start_job(get(batch, 'plan_job')) end
end

local function note_change(batch, is_urgent)
  local changes = add(batch, 'changes', 1)
  if is_urgent then set(batch, 'urged', changes) end
  plan_if_wanted(batch)
end

-- A batch that has not started is `planned` only once a plan has seen such a change.
local function note_growth(batch, is_urgent)
  note_change(batch, is_urgent)
  set(batch, 'grown', get(batch, 'changes'))
end

-- Adds the categories that the batch lacks, and the blob of a file's own fields.
local function describe(call)
  local categories, known = cjson.decode(get(call.batch, 'categories') or '[]'), {}
  for _, name in ipairs(categories) do known[name] = true end
  for _, name in ipairs(call.categories) do
    if not known[name] then table.insert(categories, name) end
    known[name] = true
  end
  if #categories > 0 then set(call.batch, 'categories', cjson.encode(categories)) end
  local fields = key(call.batch, 'fields')
  if call.file_fields then redis.call('ZADD', fields, 'NX', redis.call('ZCARD', fields), call.file_fields) end
end

local function set_done(batch, is_done)
  if flag(batch, 'done') and not is_done then add(batch, 'reopenings', 1) end
  set(batch, 'done', is_done and 1 or 0)
  local is_running = flag(batch, 'started') and not is_done and not flag(batch, 'cancelled')
  redis.call(is_running and 'SADD' or 'SREM', 'batches:running', batch)
end

-- Tasks. One that is waiting or leased has its price reserved.

local TASK_FIELDS = {'batch', 'kind', 'purpose', 'price_ms', 'excluded', 'terms', 'state', 'turn', 'holder'}

local function read_task(id)
  local task = {id = id}
  for i, value in ipairs(redis.call('HMGET', 'task:' .. id, unpack(TASK_FIELDS))) do
    task[TASK_FIELDS[i]] = value
  end
  return task.batch and exists(task.batch) and task
end

local function read_lease(task, secret)
  local lease = redis.call('HGET', 'task:' .. task.id, 'lease:' .. secret)
  return lease and cjson.decode(lease)
end

local function write_lease(task, secret, lease)
  redis.call('HSET', 'task:' .. task.id, 'lease:' .. secret, cjson.encode(lease))
end

-- A link's allowance is `used` by each lease that is held or was answered.
local function count_on_link(lease, what, amount)
  if lease.link == '' then return end
  local link, field = 'link:' .. lease.link, what .. ':' .. lease.worker
  redis.call('HINCRBY', link, what, amount)
  if redis.call('HINCRBY', link, field, amount) == 0 then redis.call('HDEL', link, field) end
end

-- The only place where a task changes state, so the queues and counts always agree with it.
local function move_task(task, state, expires_at)
  local batch, waiting = task.batch, key(task.batch, 'waiting:' .. task.kind)
  if task.state == 'waiting' then
    redis.call('ZREM', waiting, task.id)
  elseif task.state == 'leased' then
    redis.call('ZREM', 'leases', task.id)
    count_on_link(read_lease(task, task.holder), 'used', -1)
  end
  if state == 'waiting' then
    redis.call('ZADD', waiting, task.turn, task.id)
  elseif state == 'leased' then
    redis.call('ZADD', 'leases', expires_at, task.id)
    count_on_link(read_lease(task, task.holder), 'used', 1)
  end
  local is_test_given_back = task.state == 'leased' and task.purpose == 'gold'
  if task.state then add(batch, task.state, -1) end
  add(batch, state, 1)
  task.state = state
  redis.call('HSET', 'task:' .. task.id, 'state', state, 'turn', task.turn, 'holder', task.holder)

  if number(batch, 'waiting') > 0 and not flag(batch, 'cancelled') then
    redis.call('ZADD', 'batches:offering', get(batch, 'created_at'), batch)
  else
    redis.call('ZREM', 'batches:offering', batch)
    redis.call('ZREM', 'batches:stalling', batch)
  end
  -- Nobody may ever come for these, so the planner must see whether to withdraw them.
  if state == 'waiting' and (flag(batch, 'cancelled') or is_test_given_back) then note_change(batch, true) end
end

local function run()
  local reply = {cjson.encode(operations[ARGV[1]](cjson.decode(ARGV[2])) or {})}
  for queue in pairs(queues_to_dispatch) do table.insert(reply, queue) end
  return reply
end
