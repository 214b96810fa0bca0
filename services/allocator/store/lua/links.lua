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

-- Someone who did some work has also finished when no more can be had.
function operations.link_progress(call)
  local link = read_link(call.link, call.worker)
  if link.is_closed then return {refused = 'link_revoked'} end
  local batch, answered = unpack(redis.call('HMGET', 'link:' .. call.link, 'batch', 'answered:' .. call.worker))
  answered = tonumber(answered) or 0
  local is_over = link.is_worker_done or link.is_full or is_finished(batch, call.worker)
  return {answered = answered, finished = answered > 0 and is_over}
end
