-- ARGV: an operation, then that function's arguments. image_records.py lists the keys.
local operations = {}

function operations.add(id, ...)
  redis.call('HSET', 'image:' .. id, ...)
  redis.call('ZADD', 'images', 0, id)
end

function operations.annotate(id, ...)
  if redis.call('EXISTS', 'image:' .. id) == 0 then return 0 end
  redis.call('HSET', 'image:' .. id, ...)
  return 1
end

-- Returns the first unknown id.
function operations.hold(holder, ...)
  for _, id in ipairs({...}) do
    if redis.call('EXISTS', 'image:' .. id) == 0 then return id end
    redis.call('SADD', 'image-holders:' .. id, holder)
  end
end

function operations.release(holder, ...)
  for _, id in ipairs({...}) do redis.call('SREM', 'image-holders:' .. id, holder) end
end

-- Returns a holder that stands in the way.
function operations.delete(id)
  local holder = redis.call('SRANDMEMBER', 'image-holders:' .. id)
  if holder then return holder end
  redis.call('DEL', 'image:' .. id)
  redis.call('ZREM', 'images', id)
end

return operations[ARGV[1]](unpack(ARGV, 2))
