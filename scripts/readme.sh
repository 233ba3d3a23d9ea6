#!/usr/bin/env bash
# Runs the README's commands as they are typed, all but the tests, and checks what they print.
# It needs port 7420.
set -euo pipefail
cd "$(dirname "$0")/.."

block() { awk -v n="$1" '/^```/ { inside = /^```sh/ && ++seen == n; next } inside' README.md; }

expect() {
	local output text
	output=$(bash -euo pipefail -c "$(block "$1")" 2>&1) || { echo "$output"; return 1; }
	echo "$output" | tail -n 12
	for text in "${@:2}"; do
		grep -qiF -- "$text" <<<"$output" || { echo "block $1 of the README did not print: $text" >&2; return 1; }
	done
}

if curl -s -o /dev/null localhost:7420/healthz; then
	echo "port 7420 is in use, and the README's commands would reach whatever has it" >&2
	exit 1
fi
MORROW_DATA_DIR=$(mktemp -d)
export MORROW_DATA_DIR
set -m # a process group of its own, since go run passes no signal on
bash -c "$(block 1)" &
node=$!
set +m
trap 'kill -- "-$node"; wait; rm -rf "$MORROW_DATA_DIR"' EXIT
curl -sS --fail -o /dev/null --retry 300 --retry-delay 1 --retry-all-errors localhost:7420/readyz 2>/dev/null

expect 2 '"payload":"aGk="' '"lost":[]'
expect 3 '{"order":18}' 'cancelled'
expect 4 '1,000,000'
