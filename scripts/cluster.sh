#!/usr/bin/env bash
# Runs a three-node cluster on this machine.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
state=${CLUSTER_DIR:-$root/.local}
first_port=${CLUSTER_PORT:-7420}
binary=$state/morrow-node

usage() {
	cat >&2 <<USAGE
usage: $0 COMMAND [NODE...] [-- FLAG...]

  start   build and start nodes, with any flags after --
  stop    end nodes with SIGTERM, so that a leader hands over
  kill    end nodes with kill -9
  status  show each node's address, process and role
  logs    follow the logs
  wipe    kill nodes and delete their data

A NODE is 1, 2, 3 or leader; none means all three. They listen on 127.0.0.1 from
port CLUSTER_PORT (7420) in steps of 10, and keep their state in CLUSTER_DIR (.local).
For TLS or tokens, export MORROW_TLS_CA and the like, and MORROW_TOKEN for status.
USAGE
	exit 2
}

address() { echo "127.0.0.1:$((first_port + 10 * ($1 - 1)))"; }

# Prints the node's pid if it runs. A pid that another program has by now does not count.
pid() {
	local pid
	pid=$(cat "$state/n$1.pid" 2>/dev/null) || return 1
	[[ $(ps -ww -p "$pid" -o args= 2>/dev/null) == "$binary --id n$1 "* ]] && echo "$pid"
}

ask() {
	local node=$1 path=$2 scheme=http
	shift 2
	if [[ -n ${MORROW_TLS_CERT:-} ]]; then
		scheme=https
		set -- --cacert "${MORROW_TLS_CA:-$MORROW_TLS_CERT}" "$@"
	fi
	# The token goes through a pipe, where ps does not show it.
	printf 'authorization: Bearer %s\n' "${MORROW_TOKEN:-}" |
		curl --silent --fail --noproxy '*' --max-time 4 -H @- "$@" "$scheme://$(address "$node")$path"
}

ready() { ask "$1" /readyz >/dev/null; }

leader() {
	local node answer pattern='"leader": *"n([123])"'
	for node in 1 2 3; do
		pid "$node" >/dev/null || continue
		answer=$(ask "$node" /morrow.v1.AdminService/GetCluster -H 'content-type: application/json' -d '{}') || continue
		[[ $answer =~ $pattern ]] && echo "${BASH_REMATCH[1]}" && return
	done
	return 1
}

start() {
	local node running=0 deadline
	mkdir -p "$state"
	go -C "$root" build -o "$binary" ./cmd/morrow-node
	for node in "${nodes[@]}"; do
		pid "$node" >/dev/null && continue
		nohup "$binary" --id "n$node" --data-dir "$state/n$node" --listen "$(address "$node")" \
			--join "$(address 1),$(address 2),$(address 3)" --bootstrap-expect 3 "$@" \
			</dev/null >>"$state/n$node.log" 2>&1 &
		echo $! >"$state/n$node.pid"
	done
	sleep 0.2 # until then ps may still show the shell
	for node in 1 2 3; do
		pid "$node" >/dev/null && running=$((running + 1))
	done
	deadline=$((SECONDS + 30))
	for node in "${nodes[@]}"; do
		until pid "$node" >/dev/null && { ((running < 2)) || ready "$node"; }; do
			if ! pid "$node" >/dev/null || ((SECONDS > deadline)); then
				echo "n$node did not get ready (a new cluster needs all three nodes). The end of $state/n$node.log:" >&2
				tail -n 5 "$state/n$node.log" >&2
				exit 1
			fi
			sleep 0.1
		done
	done
	status
}

end() {
	local signal=$1 node pid deadline
	for node in "${nodes[@]}"; do
		pid=$(pid "$node") || continue
		kill "-$signal" "$pid"
		deadline=$((SECONDS + 30))
		while pid "$node" >/dev/null; do
			((SECONDS <= deadline)) || { echo "n$node (pid $pid) has not ended; try: $0 kill $node" >&2 && exit 1; }
			sleep 0.1
		done
		rm -f "$state/n$node.pid"
		echo "n$node has ended"
	done
}

status() {
	local node pid role leader
	leader=$(leader) || true
	for node in 1 2 3; do
		if ! pid=$(pid "$node"); then
			role=down pid=-
		elif [[ $node == "$leader" ]]; then
			role=leader
		elif ready "$node"; then
			role=ready
		else
			role="not ready"
		fi
		printf 'n%s  %s  pid %-8s %s\n' "$node" "$(address "$node")" "$pid" "$role"
	done
}

(($# > 0)) || usage
command=$1
shift
nodes=()
while (($# > 0)); do
	word=$1
	shift
	case $word in
	1 | 2 | 3 | n1 | n2 | n3) nodes+=("${word#n}") ;;
	leader)
		node=$(leader) || { echo "no node answers with a leader" >&2 && exit 1; }
		nodes+=("$node")
		;;
	--) break ;;
	*) usage ;;
	esac
done
((${#nodes[@]} > 0)) || nodes=(1 2 3)

case $command in
start) start "$@" ;;
stop) end TERM ;;
kill) end KILL ;;
status) status ;;
logs)
	logs=()
	for node in "${nodes[@]}"; do logs+=("$state/n$node.log"); done
	exec tail -F "${logs[@]}"
	;;
wipe)
	end KILL
	for node in "${nodes[@]}"; do rm -rf "$state/n$node" "$state/n$node.log"; done
	;;
*) usage ;;
esac
