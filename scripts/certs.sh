#!/usr/bin/env bash
# Makes an authority, one certificate for all nodes, and an admin's token, for a trial.
# Run again, it keeps the authority and the tokens, and renews the certificate.
set -euo pipefail

if (($# == 0)) || [[ $1 == -* ]]; then
	echo "usage: $0 FOLDER [HOST-OR-IP...]    localhost and 127.0.0.1 are always included" >&2
	exit 2
fi
umask 077
mkdir -p "$1"
cd "$1"
shift

names=DNS:localhost,IP:127.0.0.1,IP:::1
for host in "$@"; do
	if [[ $host =~ ^[0-9.]+$ || $host =~ ^[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*$ ]]; then
		names+=,IP:$host
	elif [[ $host =~ ^[A-Za-z0-9*._-]+$ ]]; then
		names+=,DNS:$host
	else
		printf '%q is neither a host name nor an IP address; leave out any port\n' "$host" >&2
		exit 2
	fi
done

quietly() {
	local output
	output=$("$@" 2>&1) || { echo "$output" >&2 && exit 1; }
}
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes)
trap 'rm -f node.csr node.ext node.new node-key.new' EXIT

if [[ ! -e ca.pem ]]; then
	quietly openssl req -x509 "${new_key[@]}" -days 3650 -subj '/CN=Morrow trial authority' \
		-addext keyUsage=critical,keyCertSign -keyout ca-key.pem -out ca.pem
fi
printf '%s\n' "subjectAltName=$names" extendedKeyUsage=serverAuth,clientAuth \
	keyUsage=critical,digitalSignature authorityKeyIdentifier=keyid >node.ext
quietly openssl req "${new_key[@]}" -subj '/CN=Morrow node' -keyout node-key.new -out node.csr
quietly openssl x509 -req -in node.csr -CA ca.pem -CAkey ca-key.pem -set_serial "0x$(openssl rand -hex 16)" \
	-days 365 -extfile node.ext -out node.new
mv node-key.new node-key.pem
mv node.new node.pem

[[ -e tokens ]] || echo "$(openssl rand -hex 24) admin:*" >tokens

printf 'export MORROW_TLS_CERT=%q\n' "$PWD/node.pem"
printf 'export MORROW_TLS_KEY=%q\n' "$PWD/node-key.pem"
printf 'export MORROW_TLS_CA=%q\n' "$PWD/ca.pem"
printf 'export MORROW_AUTH_FILE=%q\n' "$PWD/tokens"
# shellcheck disable=SC2016 # the caller's shell reads the token, so it is never printed
printf 'export MORROW_TOKEN=$(awk %s %q)\n' "'/^[^#].* admin:[*]/ { print \$1; exit }'" "$PWD/tokens"
