#!/bin/sh
# Becomes a Redis server that holds the memory that bench/record_workloads.py asks for; the protocol is described there.
socket=$1/redis-$$.sock
step="local function record(mean) return string.rep('x', mean / 4 + math.random(mean * 1.5)) end \
for _ = 1, ARGV[1] do redis.call('hset', 'sessions', math.random(2048), record(ARGV[2])) end \
for _ = 1, ARGV[3] do redis.call('set', redis.call('incr', 'last'), record(1024)) end \
for _ = 1, ARGV[4] do redis.call('del', redis.call('incr', 'first')) end \
for _ = redis.call('llen', 'scratch') + 1, ARGV[5] do redis.call('rpush', 'scratch', record(262144)) end \
for _ = ARGV[5] + 1, redis.call('llen', 'scratch') do redis.call('rpop', 'scratch') end \
redis.call('setrange', 'table', ARGV[6] * 1024, 'x')"

exec 3<&0
{
	until [ -S "$socket" ]; do sleep 1; done
	sed -u "s|^|eval \"$step\" 0 |" <&3 | redis-cli -s "$socket" | grep ERR >&2
	redis-cli -s "$socket" shutdown
} &
exec redis-server --port 0 --unixsocket "$socket" --save '' --logfile /dev/null
