-- ARGV: an operation, then that function's arguments. Each changes a record only if it is `before`.

local operations = {}

-- Further arguments are other fields to set in the same step, each as key, field, value.
function operations.field(key, field, before, after, ...)
  if redis.call('HGET', key, field) ~= before then return end
  redis.call('HSET', key, field, after)
  local others = {...}
  for i = 1, #others, 3 do redis.call('HSET', unpack(others, i, i + 2)) end
end

function operations.item(batch, index, before, after, summary, old_place, places, sums, entry)
  if redis.call('HGET', batch .. ':items', index) ~= before then return end
  redis.call('HSET', batch .. ':items', index, after)
  redis.call('HSET', batch .. ':entries', index, entry)
  redis.call('HSET', batch .. ':summaries', index, summary)
  redis.call('ZREM', batch .. ':places', old_place)
  for _, place in ipairs(cjson.decode(places)) do redis.call('ZADD', batch .. ':places', 0, place) end
  for field, amount in pairs(cjson.decode(sums)) do redis.call('HINCRBY', batch, field, amount) end
end

function operations.rename_field(key, old, new)
  local value = redis.call('HGET', key, old)
  if value then
    redis.call('HSET', key, new, value)
    redis.call('HDEL', key, old)
  end
end

function operations.rename_key(old, new)
  if redis.call('EXISTS', old) == 1 then redis.call('RENAME', old, new) end
end

-- The job keeps its turn. If a worker had it, that worker has stopped.
function operations.job(id, before, after, old_queue, new_queue)
  if redis.call('HGET', 'jobs', id) ~= before then return end
  local turn = redis.call('ZSCORE', 'jobs:' .. old_queue .. ':waiting', id) or 0
  for _, set in ipairs({'waiting', 'since', 'running'}) do
    redis.call('ZREM', 'jobs:' .. old_queue .. ':' .. set, id)
  end
  redis.call('HDEL', 'jobs:claims', id)
  redis.call('HSET', 'jobs', id, after)
  line_up(new_queue, id, turn)
end

return operations[ARGV[1]](unpack(ARGV, 2))
