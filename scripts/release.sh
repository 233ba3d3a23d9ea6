#!/usr/bin/env bash
# Builds morrow-node and morrow into dist/: an archive for each target, a .deb for each
# Linux target, and their checksums. It needs Go, GNU tar and dpkg-deb.
set -euo pipefail

if (($# == 0)) || [[ ! $1 =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
	echo "usage: [DIST=FOLDER] $0 v1.2.3[-rc.1] [OS/ARCH...]    the default is Linux and macOS on amd64 and arm64" >&2
	exit 2
fi
version=$1
shift
(($# > 0)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
for target in "$@"; do
	if [[ ! $target =~ ^(linux|darwin)/(amd64|arm64)$ ]]; then
		printf '%q is not linux or darwin, a slash, and amd64 or arm64\n' "$target" >&2
		exit 2
	elif [[ $target == linux/* ]] && ! command -v dpkg-deb >/dev/null; then
		echo "$target needs dpkg-deb: install dpkg" >&2
		exit 2
	fi
done

umask 022
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
cd "$root"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Files get the commit's time, so that a commit always gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH

build() { # OS ARCH PACKAGE OUTPUT
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -trimpath -o "$4" \
		-ldflags "-s -w -X $(go list -m)/internal/base/version.release=$version" "$3"
}

# Copies the docs and what they link to, but for deploy/.
copy_docs() { # FOLDER
	mkdir -p "$1"
	tar -c docs CONTRIBUTING.md bench/{README.md,chart.svg} proto/morrow/v1/*.proto client/example_test.go \
		examples/go/*.go sdk/{node,python}/README.md scripts/certs.sh | tar -x -C "$1"
	find . -maxdepth 1 \( -name README.md -o -name 'LICENSE*' \) -exec cp {} "$1" \;
}

copy_deploy() { # FOLDER PART...
	mkdir -p "$1"
	tar -C deploy --exclude='*.go' -c "${@:2}" | tar -x -C "$1"
}

make_deb() { # ARCH BINARIES
	# A tilde sorts a release candidate before its release.
	local size number=${version#v} tree=$work/deb-$1
	number=${number/-/\~}
	mkdir -p "$tree"/{DEBIAN,etc/default,usr/bin,lib/systemd/system,usr/share/bash-completion/completions}
	cp "$2"/morrow{,-node} "$tree/usr/bin"
	cp deploy/systemd/morrow.service "$tree/lib/systemd/system"
	cp deploy/systemd/morrow.env "$tree/etc/default/morrow"
	echo 'complete -o default -o bashdefault -C /usr/bin/morrow morrow' >"$tree/usr/share/bash-completion/completions/morrow"
	copy_docs "$tree/usr/share/doc/morrow"
	copy_deploy "$tree/usr/share/morrow" grafana helm/morrow kubernetes prometheus
	ln -s ../../morrow "$tree/usr/share/doc/morrow/deploy"
	chmod -R u=rwX,go=rX "$tree"
	size=$(du -sk "$tree" | cut -f1)
	sed "s/@VERSION@/$number/; s/@ARCH@/$1/; s/@SIZE@/$size/" deploy/debian/control >"$tree/DEBIAN/control"
	echo /etc/default/morrow >"$tree/DEBIAN/conffiles"
	install -m 755 deploy/debian/{postinst,prerm,postrm} "$tree/DEBIAN"
	dpkg-deb --root-owner-group -Zgzip --build "$tree" "$dist/morrow_${version#v}_$1.deb" >/dev/null
}

files=()
for target in "$@"; do
	os=${target%/*} arch=${target#*/}
	name=morrow_${version#v}_${os}_$arch
	echo "building $name" >&2
	build "$os" "$arch" ./cmd/morrow-node "$work/$name/morrow-node"
	build "$os" "$arch" ./cmd/morrow "$work/$name/morrow"
	copy_docs "$work/$name"
	# The Compose file stays out: it builds its image from the source.
	copy_deploy "$work/$name/deploy" grafana helm/morrow kubernetes prometheus systemd
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" -c "$name" |
		gzip -n >"$dist/$name.tar.gz"
	files+=("$name.tar.gz")
	if [[ $os == linux ]]; then
		make_deb "$arch" "$work/$name"
		files+=("morrow_${version#v}_$arch.deb")
	fi
done

cd "$dist"
sha256sum "${files[@]}" | tee "morrow_${version#v}_checksums.txt"
