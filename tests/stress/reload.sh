# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# Loads and removes the module, every tenth time after using it and leaving a program in it.
. tests/guest/support/tap.sh

two_hundred_reloads() {
	for round in $(seq 200); do
		[ $((round % 10)) != 0 ] || "$HRPINN_BUILD/tests/stress/soak" once
		rmmod hrpinn
		insmod "$HRPINN_MODULES/hrpinn.ko"
	done
}

run_tests two_hundred_reloads
