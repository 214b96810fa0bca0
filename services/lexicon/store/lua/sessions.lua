-- ARGV: an operation, the session's id, then that function's arguments. sessions.py lists the keys.
-- Every operation can be repeated after a lost reply.
local id = ARGV[2]
local session, log, candidates = 'session:' .. id, 'session-log:' .. id, 'session-candidates:' .. id
local suggestions = 'session-suggestions:' .. id
local operations = {}

local function field(name) return redis.call('HGET', session, name) end

local function set_state(state)
  local before = field('state')
  if before then redis.call('HINCRBY', 'session-states', before, -1) end
  if state then
    redis.call('HINCRBY', 'session-states', state, 1)
    redis.call('HSET', session, 'state', state)
  end
end

local function announce() redis.call('PUBLISH', 'session-changes', id) end

function operations.create(setup, screen, suggested, webhook, job)
  if field('state') then return end
  if suggested ~= '' then redis.call('SET', suggestions, suggested) end
  local now = string.format('%.6f', clock())
  redis.call('HSET', session, 'setup', setup, 'screen', screen, 'turn', 1, 'created_at', now)
  set_webhook(session, webhook)
  redis.call('ZADD', 'sessions', now, id)
  set_state('thinking')
  enqueue(job)
end

-- The compare-and-set: of two moves for one question, only the first is logged.
function operations.append(number, turn, job)
  if field('turn') ~= number or field('state') == 'thinking' then return false end
  redis.call('HSET', session, 'turn', redis.call('RPUSH', log, turn) + 1, 'moved_at', clock())
  set_state('thinking')
  enqueue(job)
  announce()
  return true
end

-- Takes effect only if nothing has happened since the worker read the session. Returns the seconds
-- since the move that this follows, if it follows one.
function operations.show(number, was, state, screen, news, job)
  if field('turn') ~= number or field('state') ~= was then return nil end
  if was == state and field('screen') == screen then return nil end
  redis.call('HSET', session, 'screen', screen)
  if was == 'thinking' then redis.call('HSET', session, 'asked_at', clock()) end
  set_state(state)
  tell(session, cjson.decode(news))
  if job then
    redis.call('HSET', session, 'task_status', 'sending')
    enqueue(job)
  end
  announce()
  local moved_at = was == 'thinking' and field('moved_at')
  return moved_at and tostring(clock() - moved_at)
end

function operations.request_candidates(joined, job)
  if not field('state') or redis.call('LLEN', candidates) ~= tonumber(joined) then return end
  if redis.call('HSETNX', session, 'proposing', 1) == 1 then enqueue(job) end
end

-- `joined` is how many there were when these were requested, which tells a repeat.
function operations.join(joined, key, failure, job)
  if not field('state') or redis.call('LLEN', candidates) ~= tonumber(joined) then return end
  redis.call('HDEL', session, 'proposing')
  if failure == '' then
    redis.call('RPUSH', candidates, key)
  else
    redis.call('HSET', session, 'propose_error', failure)
  end
  enqueue(job)
end

function operations.suggest(suggested, job)
  if field('state') and redis.call('SETNX', suggestions, suggested) == 1 then enqueue(job) end
end

function operations.keep_refinement(number, refinement, job)
  if not field('state') then return end
  if redis.call('HSETNX', 'session-refinements:' .. id, number, refinement) == 1 then enqueue(job) end
end

function operations.set_task_status(was, status)
  if not field('state') or (field('task_status') or 'leased') ~= was then return end
  redis.call('HSET', session, 'task_status', status)
  announce()
end

function operations.revoke_links()
  if not field('state') then return end
  redis.call('HINCRBY', session, 'link_edition', 1)
  announce()
end

function operations.keep_snapshot(snapshot, seconds)
  if field('state') then redis.call('SET', 'session-snapshot:' .. id, snapshot, 'EX', seconds) end
end

-- Reads at one moment, as a transaction would. A full Redis refuses those.
function operations.history()
  return {
    redis.call('HGETALL', session),
    redis.call('LRANGE', log, 0, -1),
    redis.call('LRANGE', candidates, 0, -1),
    redis.call('HGETALL', 'session-refinements:' .. id),
    redis.call('GET', 'session-snapshot:' .. id),
    redis.call('GET', suggestions),
  }
end

-- A full Redis lets a script go on if its first write frees memory.
function operations.delete(job)
  redis.call('ZREM', 'sessions', id)
  set_state(nil)
  forget_webhook(session)
  redis.call('DEL', session, log, candidates, suggestions, 'session-refinements:' .. id, 'session-snapshot:' .. id)
  enqueue(job)
  announce()
end

return operations[ARGV[1]](unpack(ARGV, 3))
