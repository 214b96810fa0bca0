-- Put before a script to let it add jobs in the same atomic step as its own change.
--
-- jobs                 hash: id -> job
-- jobs:claims          hash: id -> the claim of the worker that runs it
-- jobs:again           hash: id -> job that was added while its namesake ran
-- jobs:attempts        hash: id -> starts at the current step
-- jobs:<queue>:waiting sorted set, by turn
-- jobs:<queue>:since   sorted set of the same ids, by arrival
-- jobs:<queue>:running sorted set, by the time at which the worker is given up for dead
-- jobs:<queue>:delay   why its jobs are being put off; it expires

local function clock()
  local time = redis.call('TIME')
  return tonumber(time[1]) + tonumber(time[2]) / 1e6
end

local function line_up(queue, id, turn)
  redis.call('ZADD', 'jobs:' .. queue .. ':waiting', turn, id)
  redis.call('ZADD', 'jobs:' .. queue .. ':since', clock(), id)
end

local function enqueue(body)
  local job = cjson.decode(body)
  if redis.call('HSETNX', 'jobs', job.id, body) == 1 then
    line_up(job.step.queue, job.id, clock() + job.lag_seconds)
  elseif redis.call('HEXISTS', 'jobs:claims', job.id) == 1 then
    redis.call('HSET', 'jobs:again', job.id, body)
  end
end
