-- A batch's finder. One refit runs at a time, and counts as busy.

local function start_refit(batch, refit)
  if flag(batch, 'cancelled') or flag(batch, 'refitting') then return end
  if refit.number ~= number(batch, 'refits') + 1 then return end
  set(batch, 'refits', refit.number, 'refit', refit.body, 'refitting', 1)
  add(batch, 'busy', 1)
  start_job(refit.job)
end

function operations.end_refit(call)
  local batch = call.batch
  if not exists(batch) then return {refused = 'unknown_batch'} end
  if not flag(batch, 'refitting') or call.number ~= number(batch, 'refits') then return {refused = 'stale'} end
  if call.cause then
    set(batch, 'refit_error', call.cause)
    if call.is_saved then redis.call('HDEL', key(batch), 'refit') end
  elseif not call.finder then  -- learning did not help, so masks from any earlier finder are made again
    redis.call('HDEL', key(batch), 'refit_error')
    add(batch, 'finder', redis.call('HDEL', key(batch), 'finder_blob'))
  else
    redis.call('HDEL', key(batch), 'refit_error')
    add(batch, 'finder', 1)
    set(batch, 'finder_blob', call.finder)
    if call.detector then set(batch, 'finder_detector', call.detector) end
    describe(call)
  end
  set(batch, 'refitting', 0)
  add(batch, 'busy', -1)
  note_growth(batch, true)
end
