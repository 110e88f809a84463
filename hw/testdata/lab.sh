#!/bin/bash
# One machine's part in TestLab: "first" and "second" are guests, "host" has the software device.
set -euo pipefail

verbena=./verbena
nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
part_size=$(($(stat -c %s file) / 3))

await() { until [[ -e $1 ]]; do sleep 1; done; }

part() { dd if=file bs="$part_size" skip="$1" count=1 status=none; }

# disturbed writes the file, its second part during an outage and its third while the link is down.
disturbed() {
	part 0
	tc qdisc add dev eth0 root netem loss 100%
	(sleep 6 && tc qdisc delete dev eth0 root) &
	part 1
	wait
	ip link set eth0 down
	(sleep 2 && ip link set eth0 up) &
	part 2
	wait
}

# send ROUND ARGS... sends the file through the disturbances, and keeps its echo.
send() {
	local round=$1
	shift
	disturbed | "$verbena" cat -v --device rxe0 "$@" 2>&1 >"$round.back" | tee "$round.log" | announce "$round"
}

# echo_back ROUND ARGS... keeps what it receives, and returns it.
echo_back() {
	local round=$1 pipe
	shift
	pipe=$(mktemp -u -p "${TMPDIR:-.}")
	mkfifo "$pipe"
	# shellcheck disable=SC2094 # the pipe closes the loop
	{ "$verbena" cat -v "$@" <"$pipe" | tee "$round.there" >"$pipe"; } 2>&1 | announce "$round"
}

announce() {
	while read -r line; do
		echo "$1: $line"
		if [[ $line == *"listening on"* ]]; then touch "$1.listens"; fi
	done
}

# said NAME COMMAND... keeps what a command prints, and its status.
said() {
	local name=$1 status=0
	shift
	"$@" >"$name.said" 2>&1 </dev/null || status=$?
	echo "status $status" >>"$name.said"
}

# hiding FOLDER COMMAND... runs a command that finds the folder empty.
# shellcheck disable=SC2016 # for the inner shell
hiding() { unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$@"; }

# with_only LIBRARIES COMMAND... runs a command that finds no other library but C's.
with_only() {
	local folder=/usr/lib/x86_64-linux-gnu copy files=()
	copy=$(mktemp -d)
	for library in ld-linux libc.so libdl.so libpthread.so $1; do files+=("$folder/$library"*); done
	cp -r "${files[@]}" "$copy"
	shift
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -c 'mount --bind "$0" "$1" && shift && exec "$@"' "$copy" "$folder" "$@"
}

first() {
	local status=0
	LAB_GUEST=1 ./hw.test -test.v -test.run '^TestGuest$' -test.timeout 6m || status=$?
	await bench.done | "$verbena" bench --device rxe0 --listen --attached 198.51.100.2:7001 | announce bench
	echo_back two-guests --device rxe0 --listen 198.51.100.2:7000
	return $status
}

second() {
	cp verbena "$TMPDIR" # which spares each start a read through the shared folder
	verbena=$TMPDIR/verbena
	said devices "$verbena" devices
	said toward "$verbena" devices rxe0 --toward fd00:4791::2
	send soft-dials --listen :7000
	await soft-listens.listens
	send soft-listens 198.51.100.1:7000
	lack_things
	await bench.listens
	said bench "$verbena" bench --device rxe0 --duration 50ms --qp-timeout 18 198.51.100.2:7001
	touch bench.done
	await two-guests.listens
	send two-guests 198.51.100.2:7000
	rdma link delete rxe0
	said no-device "$verbena" devices
	said no-device-cat "$verbena" cat --device rxe0 198.51.100.2:7000
}

lack_things() {
	chmod 666 /dev/infiniband/*
	said memlock prlimit --memlock=4096 "${nobody[@]}" "$verbena" cat --device rxe0 198.51.100.3:7000
	chmod 600 /dev/infiniband/rdma_cm
	said cm-permission "${nobody[@]}" "$verbena" cat --device rxe0 --listen :7000
	chmod 600 /dev/infiniband/uverbs0
	said permission "${nobody[@]}" "$verbena" devices
	said container hiding /dev/infiniband "$verbena" devices
	said no-driver hiding /etc/libibverbs.d "$verbena" devices
	said no-rdmacm with_only "libibverbs libnl-3 libnl-route-3" "$verbena" cat --device rxe0 --listen :7000
	said no-library with_only "" "$verbena" devices
}

host() {
	await soft-dials.listens
	echo_back soft-dials 198.51.100.3:7000
	echo_back soft-listens --listen 198.51.100.1:7000
}

"$1"
