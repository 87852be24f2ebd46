#!/bin/sh
# network.sh serve NAME | ask NAME ADDRESS [FLAG...] | both NAME: `ask` prints a figure, and ends the
# server.

serve_iperf3() {
	iperf3 --server --one-off --port 5000 >/dev/null
}

# In bits a second, as the receiver counted them.
ask_iperf3() {
	until iperf3 --port 5000 --time 2 --interval 0 --format k --client "$@" >report 2>&1; do
		grep -q "Connection refused" report || { cat report && exit 1; }
		sleep 0.02
	done
	awk '/receiver/ { print $7 * 1000 }' report
}

serve_redis() {
	redis-server --port 5000 --protected-mode no --save '' >/dev/null
}

# GET requests a second, from 50 clients that each wait for their answer.
ask_redis() {
	until redis-cli -h "$1" -p 5000 set key:__rand_int__ value >/dev/null 2>&1; do sleep 0.02; done
	redis-benchmark -h "$1" -p 5000 -t get -n 50000 --csv | awk -F'"' '/^"GET"/ { print $4 }'
	redis-cli -h "$1" -p 5000 shutdown nosave
}

role=$1 name=$2
shift 2
if [ "$role" = both ]; then
	"serve_$name" &
	"ask_$name" 127.0.0.1
	wait
else
	"${role}_$name" "$@"
fi
