# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# Loads and removes the module, every tenth time after using it and leaving a program in it.
. tests/guest/support/tap.sh

two_hundred_cycles() {
	for cycle in $(seq 200); do
		[ $((cycle % 10)) != 0 ] || "$HRPINN_BUILD/tests/stress/soak" once
		rmmod hrpinn
		insmod "$HRPINN_MODULES/hrpinn.ko"
	done
}

run_tests two_hundred_cycles
