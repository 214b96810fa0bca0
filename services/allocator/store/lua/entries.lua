-- Images joining a batch, with their items. They are held in the same step, as images.lua would.

local function unknown_image(entries)
  for _, entry in ipairs(entries) do
    if entry.has_file and redis.call('EXISTS', 'image:' .. entry.key) == 0 then
      return {refused = 'unknown_image'}
    end
  end
end

-- Returns how many images are new to the batch.
local function write_entries(call)
  local batch, images = call.batch, 0
  for _, entry in ipairs(call.entries) do
    if redis.call('HSETNX', key(batch, 'entries'), entry.number, entry.body) == 1 then
      local earlier = redis.call('HGET', key(batch, 'indices'), entry.key)
      redis.call('HSET', key(batch, 'indices'), entry.key, (earlier and earlier .. ' ' or '') .. entry.number)
      if entry.has_file then
        images = images + redis.call('SADD', 'image-holders:' .. entry.key, call.holder)
      end
      for _, item in ipairs(entry.items) do
        redis.call('HSET', key(batch, 'items'), item.index, item.body)
        redis.call('HSET', key(batch, 'summaries'), item.index, item.summary)
        for _, place in ipairs(item.places) do redis.call('ZADD', key(batch, 'places'), 0, place) end
      end
    end
  end
  return images
end

function operations.draft_entries(call)
  if exists(call.batch) then return end  -- a repeat of the same request has finished first
  if not redis.call('ZSCORE', 'batches:drafts', call.batch) then return {refused = 'batch_deleted'} end
  local refusal = unknown_image(call.entries)
  if refusal then return refusal end
  write_entries(call)
end

function operations.describe(call)
  return why_closed(call.batch) or describe(call)
end

function operations.append_entries(call)
  local batch = call.batch
  local refusal = why_closed(batch) or unknown_image(call.entries)
  if refusal then return refusal end
  if call.entries[1].number ~= number(batch, 'entries') then return {refused = 'stale'} end
  add(batch, 'images', write_entries(call))
  for field, amount in pairs(call.counts) do add(batch, field, amount) end
  set_done(batch, false)
  start_job(call.job)
  note_change(batch)
  set(batch, 'grown', get(batch, 'changes'))
end
