#!/bin/sh
# redis.sh REQUESTS: a stock redis-server answers so many of each of four commands.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

redis-server --port 0 --unixsocket "$scratch/socket" --save '' --logfile log &
until [ -S socket ]; do sleep 0.01; done
redis-benchmark -s socket -n "$1" -r 100000 -P 4 -t set,get,zadd,hset >/dev/null 2>&1
redis-cli -s socket shutdown nosave
wait
