# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
# What the scripts share. Source it.

TOP=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=$(cd "$TOP" && realpath -m "${HRPINN_BUILD:-build}")
CACHE=$(realpath -m "${HRPINN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hrpinn}")
JOBS=${HRPINN_JOBS:-$(nproc)}
export HRPINN_CACHE=$CACHE
PATH=$PATH:$CACHE/tools/bin:/usr/sbin

# A make that these scripts start takes nothing from a make that started them.
unset MAKEFLAGS MAKELEVEL MFLAGS O

LIBRARY_PACKAGES=(libjansson-dev libcsv-dev libprotobuf-c-dev libbpf-dev
	liblapacke-dev libopenblas-dev libmatio-dev)

# Progress is for a person at a terminal, or for a log that asks for it.
say() {
	if [ -t 2 ] || [ -n "${HRPINN_VERBOSE-}" ]; then
		echo "${0##*/}: $*" >&2
	fi
}

die() {
	echo "${0##*/}: $*" >&2
	exit "${FAILURE:-1}"
}

usage_error() {
	FAILURE=2 die "$* (see --help)"
}

# A script's help is its opening comment.
show_help() {
	sed -n '3,/^[^#]/s/^# \?//p' "$0"
	exit
}

# Runs a command and shows its output only if it fails.
quietly() {
	local output

	output=$("$@" 2>&1 </dev/null) || die "$output"$'\n'"failed: $*"
}

# shellcheck disable=SC2016
mirror() {
	local url

	url=${HRPINN_MIRROR:-$(APT_CONFIG='' apt-get indextargets --format '$(REPO_URI)' 'Label: Debian')}
	[ -n "$url" ] || die "found no Debian mirror: run apt-get update, or set HRPINN_MIRROR"
	echo "${url%%$'\n'*}"
}

as_root() {
	if [ "$EUID" = 0 ]; then "$@"; else sudo "$@"; fi
}

triplet() {
	case $1 in
	riscv64) echo riscv64-linux-gnu ;;
	amd64) echo x86_64-linux-gnu ;;
	arm64) echo aarch64-linux-gnu ;;
	*) die "unknown architecture '$1': expected riscv64, amd64 or arm64" ;;
	esac
}

# cached DIR KEY COMMAND...: runs COMMAND unless it has already filled DIR for this KEY.
# Checkouts share the cache, so one fills it while the others wait.
cached() {
	local dir=$1 key

	key=$(sha256sum <<<"$2")
	shift 2
	mkdir -p "$dir"
	(
		flock 9
		[ "$(cat "$dir.key" 2>/dev/null)" != "$key" ] || exit 0
		rm -f "$dir.key"
		"$@"
		echo "$key" >"$dir.key"
	) 9>"$dir.lock"
}
