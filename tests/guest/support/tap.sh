# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# What the tests in the guest share. Source it, define a function for each test, then name them
# to run_tests. Each runs in a subshell under "set -ex", with an empty directory in $scratch.
# "set -e" ignores a command after "!" or before "&&", so assert with neither.

# A function's status when it could not be tried.
SKIPPED=77

skip() {
	echo "$*" >"$scratch/.reason"
	exit $SKIPPED
}

# refuses PATTERN COMMAND...: the command fails, and says something that matches.
refuses() {
	local pattern=$1

	shift
	if "$@" >"$scratch/.refusal" 2>&1; then
		return 1
	fi
	cat "$scratch/.refusal"
	grep -qE -- "$pattern" "$scratch/.refusal"
}

run_tests() {
	local name number=0

	set +e
	echo "1..$#"
	for name; do
		number=$((number + 1))
		scratch=$(mktemp -d)
		(
			set -ex
			"$name"
		) >"$scratch/.log" 2>&1
		case $? in
		0) echo "ok $number $name" ;;
		"$SKIPPED") echo "ok $number $name # SKIP $(cat "$scratch/.reason")" ;;
		*)
			tail -n 40 "$scratch/.log" | sed 's/^/# /'
			echo "not ok $number $name"
			;;
		esac
		rm -rf "$scratch"
	done
}
