#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A network that was fitted in the guest runs in its kernel.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

a_fitted_network_runs_in_the_kernel() {
	cd "$scratch" || return
	awk 'BEGIN { print "x,y"; for (k = 0; k < 12; k++) print k "," k * k }' >data.csv
	hrpinnctl fit data.csv --arch erkan --widths 2 --grid 8 --iterations 3 -o square.safetensors
	printf 'x\n2.5\n' >points.csv
	hrpinnctl eval square.safetensors points.csv --backend kernel >found.csv
	hrpinnctl eval square.safetensors points.csv --backend user | cmp - found.csv
	awk 'END { exit !($1 > 6.15 && $1 < 6.35) }' found.csv
}

run_tests a_fitted_network_runs_in_the_kernel
