-- Images joining a batch, with their items. They are held in the same step, as images.lua would.

local function unknown_image(entries)
  for _, entry in ipairs(entries) do
    if entry.has_file and redis.call('EXISTS', 'image:' .. entry.key) == 0 then
      return {refused = 'unknown_image'}
    end
  end
end

local function write_places(batch, record)
  for _, place in ipairs(record.old_places or {}) do redis.call('ZREM', key(batch, 'places'), place) end
  for _, place in ipairs(record.places) do redis.call('ZADD', key(batch, 'places'), 0, place) end
end

local function write_item(batch, item)
  redis.call('HSET', key(batch, 'items'), item.index, item.body)
  redis.call('HSET', key(batch, 'summaries'), item.index, item.summary)
  if item.teaches then redis.call('SADD', key(batch, 'touched'), item.teaches) end
  write_places(batch, item)
end

local function write_survey(batch, survey)
  redis.call('HSET', key(batch, 'surveys'), survey.number, survey.body)
  redis.call('HSET', key(batch, 'survey-summaries'), survey.number, survey.summary)
  if survey.teaches then redis.call('SADD', key(batch, 'touched'), survey.number) end
  write_places(batch, survey)
end

-- Returns whether it is new.
local function write_entry(batch, entry)
  if redis.call('HSETNX', key(batch, 'entries'), entry.number, entry.body) == 0 then return false end
  local earlier = redis.call('HGET', key(batch, 'indices'), entry.key)
  redis.call('HSET', key(batch, 'indices'), entry.key, (earlier and earlier .. ' ' or '') .. entry.number)
  return true
end

-- Returns how many images are new to the batch.
local function write_entries(call)
  local batch, images = call.batch, 0
  for _, entry in ipairs(call.entries) do
    if write_entry(batch, entry) then
      if entry.has_file then
        images = images + redis.call('SADD', 'image-holders:' .. entry.key, call.holder)
      end
      if entry.survey then write_survey(batch, entry.survey) end
      for _, item in ipairs(entry.items) do write_item(batch, item) end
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
  if call.counts.items > 0 and call.first ~= number(batch, 'items') then return {refused = 'moved'} end
  add(batch, 'images', write_entries(call))
  for field, amount in pairs(call.counts) do add(batch, field, amount) end
  set_done(batch, false)
  start_job(call.job)
  note_growth(batch)
end
