-- Crowd links. leases.lua enforces their limits.

local MAX_LINKS = 1000

function operations.add_link(call)
  local links, link = key(call.batch, 'links'), 'link:' .. call.link
  if not exists(call.batch) then return {refused = 'unknown_batch'} end
  if redis.call('EXISTS', link) == 1 then return end
  if redis.call('LLEN', links) >= MAX_LINKS then return {refused = 'too_many_links'} end
  redis.call('HSET', link, 'batch', call.batch, 'created_at', clock())
  for field, value in pairs(call.fields) do redis.call('HSET', link, field, value) end
  redis.call('LPUSH', links, call.link)
end

function operations.revoke_link(call)
  local link = 'link:' .. call.link
  if redis.call('HGET', link, 'batch') ~= call.batch then return {refused = 'unknown_link'} end
  redis.call('HSET', link, 'revoked', 1)
end

local MAX_FIELDS = 300000  -- in a link's hash, since a worker's id can be made up

local function has_task_for(batch, worker)
  return find_task(batch, {worker = worker, kinds = KINDS}, {ranks = {}, looks = 0})
end

-- How a worker's time on a link has ended, if it has. `stops_waiting` is their wish to end it.
function operations.link_progress(call)
  local name, worker = 'link:' .. call.link, call.worker
  local batch, answered, quota = unpack(redis.call('HMGET', name, 'batch', 'answered:' .. worker, 'tasks_per_worker'))
  if not batch or not exists(batch) then return {refused = 'link_revoked'} end
  answered = tonumber(answered) or 0
  local link = read_link(call.link, worker)
  local is_over = link.is_closed or call.has_expired or link.is_full or is_finished(batch, worker)
  local ending = link.is_worker_done and 'finished' or kept_ending(call.link, batch, worker)
  if not ending and is_barred(batch, worker) then ending = 'stopped' end
  if not ending and (is_over or call.stops_waiting) then
    if not is_over and link.has_room and has_task_for(batch, worker) then return {refused = 'task_waiting'} end
    ending = answered > 0 and not quota and 'finished' or 'nothing_left'
  end
  if ending and call.keeps_endings and worker ~= '' and redis.call('HLEN', name) < MAX_FIELDS then
    redis.call('HSET', name, 'ending:' .. worker, ending)
  end
  return {answered = answered, ending = ending or nil}
end
