# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# Loads and removes the module, each time with a kept program left in it.
. tests/guest/support/tap.sh

two_hundred_cycles() {
	for _ in $(seq 200); do
		"$HRPINN_BUILD/tests/stress/soak" once
		rmmod hrpinn
		insmod "$HRPINN_MODULES/hrpinn.ko"
	done
}

run_tests two_hundred_cycles
