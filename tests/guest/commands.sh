#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The commands that need the device.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

PLANT=models/pendulum.plant
RUN='--state 1,0 --hold 0.5 --steps 300 --quiet'

# shellcheck disable=SC2086
a_loaded_name_runs_as_its_file() {
	[ "$(hrpinnctl load $PLANT)" = pendulum ]
	hrpinnctl list | grep -E '^pendulum +[0-9]+ +0 +2 +1 '
	hrpinnctl info pendulum | grep -E '^states: +angle, rate$'
	hrpinnctl run $PLANT $RUN --backend user >"$scratch/file"
	hrpinnctl run pendulum $RUN | cmp - "$scratch/file"
	hrpinnctl run pendulum $RUN --backend user | cmp - "$scratch/file"
	refuses "needs the model's file" hrpinnctl run pendulum $RUN --backend reference
	hrpinnctl unload pendulum
	refuses 'pendulum: no such file, and no program' hrpinnctl run pendulum $RUN
	refuses pendulum hrpinnctl unload pendulum
}

a_name_is_replaced_only_on_request() {
	hrpinnctl load $PLANT --name rig
	refuses 'already loaded' hrpinnctl load models/tanks.plant --name rig
	hrpinnctl load models/tanks.plant --name rig --replace
	hrpinnctl info rig | grep -E '^states: +upper, lower$'
	hrpinnctl unload rig
}

a_refusal_leaves_nothing_loaded() {
	before=$(hrpinnctl list --json)
	hrpinnctl export $PLANT -o "$scratch/whole.program"
	head -c 300 "$scratch/whole.program" >"$scratch/cut.program"
	refuses 'cut.program.*truncated' hrpinnctl load "$scratch/cut.program"
	refuses name hrpinnctl load $PLANT --name 'a b'
	[ "$(hrpinnctl list --json)" = "$before" ]
}

verify_compares_the_kernel() {
	hrpinnctl verify $PLANT --steps 200 | grep -E '^kernel: +identical'
}

settings_and_delays_reach_the_kernel() {
	printf '%s\n' 'step 1' 'state x = 5412345.25' 'input u' 'parameter k = 1 tunable' \
		"x' = k * delay(u, 2)" >"$scratch/lag.plant"
	printf '%s\n' u 1 2 4 8 16 >"$scratch/in.csv"
	hrpinnctl load "$scratch/lag.plant" --set k=2
	hrpinnctl run lag --inputs "$scratch/in.csv" | grep -x 4,5412355.25
	hrpinnctl run lag --inputs "$scratch/in.csv" --set k=3 | grep -x 4,5412360.25
	hrpinnctl verify lag --steps 20 --set k=3 | grep -E '^kernel: +identical'
	hrpinnctl info lag | grep -E '^ +k: 2$'
	hrpinnctl unload lag
}

ctrl_c_ends_a_long_rollout() {
	hrpinnctl run $PLANT --hold 1 --steps 1e12 --every 1e12 >"$scratch/rows" 2>"$scratch/errors" &
	until [ -s "$scratch/rows" ]; do
		kill -0 $!
		sleep 0.1
	done
	kill -INT $!
	wait $! || status=$?
	[ "$status" = 1 ]
	grep 'interrupted after' "$scratch/errors"
}

bench_agrees_between_backends_and_says_it_is_emulated() {
	hrpinnctl bench $PLANT --calls 1 --rounds 1 --warm-up 0 >"$scratch/report"
	grep "not a board's" "$scratch/report"
	for mode in step closed-loop call; do
		awk -v mode=$mode '$2 == mode { sum[$3] = $10 }
			END { exit sum["kernel"] == "" || sum["kernel"] != sum["user"] }' "$scratch/report"
	done
}

run_tests a_loaded_name_runs_as_its_file a_name_is_replaced_only_on_request \
	a_refusal_leaves_nothing_loaded verify_compares_the_kernel ctrl_c_ends_a_long_rollout \
	settings_and_delays_reach_the_kernel bench_agrees_between_backends_and_says_it_is_emulated
