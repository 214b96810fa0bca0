-- Records an attempt, unless the webhook has been deleted meanwhile.
-- KEYS: the webhook. ARGV: the delivery's field and value, whether to disable, then fields to drop.
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
if ARGV[3] == '1' then redis.call('HSET', KEYS[1], 'disabled', 1) end
for i = 4, #ARGV do redis.call('HDEL', KEYS[1], ARGV[i]) end
