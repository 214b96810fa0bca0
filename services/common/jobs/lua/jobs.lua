-- ARGV: an operation, then that function's arguments. enqueue.lua lists the keys.
local operations = {}

function operations.add(...)
  for _, body in ipairs({...}) do enqueue(body) end
end

-- The step and the id of the job whose turn it is.
local function head(queue)
  local id = redis.call('ZRANGE', 'jobs:' .. queue .. ':waiting', 0, 0)[1]
  if id then return cjson.decode(redis.call('HGET', 'jobs', id)).step.name, id end
end

function operations.due(queue, messages)
  if redis.call('LLEN', messages) == 0 then return {head(queue)} end
end

function operations.claim(queue, step, id, claim, seconds)
  local due_step, due_id = head(queue)
  if due_step ~= step or due_id ~= id then return nil end
  redis.call('ZREM', 'jobs:' .. queue .. ':waiting', id)
  local waited = clock() - redis.call('ZSCORE', 'jobs:' .. queue .. ':since', id)
  redis.call('ZREM', 'jobs:' .. queue .. ':since', id)
  redis.call('ZADD', 'jobs:' .. queue .. ':running', clock() + seconds, id)
  redis.call('HSET', 'jobs:claims', id, claim)
  return {
    redis.call('HGET', 'jobs', id),
    redis.call('HINCRBY', 'jobs:attempts', id, 1),
    tostring(waited),
  }
end

function operations.extend(queue, id, claim, seconds, refund)
  if redis.call('HGET', 'jobs:claims', id) ~= claim then return 0 end
  redis.call('ZADD', 'jobs:' .. queue .. ':running', clock() + seconds, id)
  if refund == '1' then redis.call('HINCRBY', 'jobs:attempts', id, -1) end
  return 1
end

-- `successor` is the job at its next step, or empty after its last.
function operations.finish(queue, id, claim, successor)
  if redis.call('HGET', 'jobs:claims', id) ~= claim then return {0, false} end
  redis.call('ZREM', 'jobs:' .. queue .. ':running', id)
  for _, key in ipairs({'jobs', 'jobs:claims', 'jobs:attempts'}) do redis.call('HDEL', key, id) end
  if successor == '' then
    successor = redis.call('HGET', 'jobs:again', id)
    redis.call('HDEL', 'jobs:again', id)
  end
  if successor then enqueue(successor) end
  return {1, successor and cjson.decode(successor).step.queue}
end

function operations.recover(queue, ahead_seconds)
  local running = 'jobs:' .. queue .. ':running'
  local overdue = redis.call('ZRANGE', running, '-inf', clock() + ahead_seconds, 'BYSCORE', 'LIMIT', 0, 1000)
  for _, id in ipairs(overdue) do
    redis.call('ZREM', running, id)
    redis.call('HDEL', 'jobs:claims', id)
    line_up(queue, id, 0)
  end
  return {#overdue, redis.call('ZCARD', 'jobs:' .. queue .. ':waiting')}
end

return operations[ARGV[1]](unpack(ARGV, 2))
