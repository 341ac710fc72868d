#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Model, filter and controller as one program in the kernel, on the test rig; and the Jacobians.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

CARTPOLE=models/cartpole.plant

# An emulator is too slow for the usual limit on time in an interrupt. Rig and loop share CPU 0, so
# that a busy host stalls both alike.
load_rig() {
	echo 1000 >/sys/module/hrpinn/parameters/section_us
	taskset -c 0 tests/driver/rig/load "$1" || {
		[ $? = 77 ]
		skip "this kernel has no rig"
	}
}

# column NAME: its values in $scratch/rows.
column() {
	awk -F, -v name="$1" 'NR == 1 { while ($++k != name && k <= NF); next } { print $k }' \
		"$scratch/rows"
}

# The rig's pole is heavier than the model's, and steps on a clock of its own. The command's
# process is stopped while the cart moves half a metre, so it can be no part of the loop.
cart_pole_balances_from_the_interrupt() {
	case $(uname -m):$(uname -v):$HRPINN_GUEST in
	aarch64:* | *PREEMPT_RT* | *:debug) skip "periods run in a thread here" ;;
	esac
	sed 's/^step 10 ms/step 20 ms/' $CARTPOLE >"$scratch/model.plant"
	sed 's/pole_mass = 0.1 /pole_mass = 0.12 /' "$scratch/model.plant" >"$scratch/true.plant"
	load_rig "$scratch/true.plant"
	printf '%s\n' 'input x rig state=0' 'input angle rig state=2' \
		'output force rig input=0 safe=0' >"$scratch/ports"
	hrpinnctl linearize "$scratch/model.plant" --track x --state-weight x=30 --low -10 --high 10 \
		--controller "$scratch/lqr.plant" >/dev/null
	hrpinnctl loop "$scratch/model.plant" --controller "$scratch/lqr.plant" --cpu 0 \
		--measure x,angle --noise 0.002 \
		--process-noise v=0.05,rate=0.1 --ports "$scratch/ports" --hold x_target=0.5 \
		--cycles 250 --overrun skip --context interrupt --json >"$scratch/rows" 2>"$scratch/log" &
	until [ "$(wc -l <"$scratch/rows")" -gt 1 ]; do
		kill -0 $!
		sleep 0.1
	done
	kill -STOP $!
	sleep 4
	kill -CONT $!
	wait $! || { cat "$scratch/log" && false; }
	grep '"context": "interrupt"' "$scratch/log"
	column angle_estimate | awk '$1 > most { most = $1 } END { print most, $1
		exit !(most > 0.03 && most < 0.5 && $1 < 0.03 && $1 > -0.03) }'
	column x_estimate | awk 'END { print NR, $1; exit !(NR == 250 && $1 > 0.45 && $1 < 0.55) }'
}

# The rig's speed shows its last command, and the model has the wrong sign.
divergence_makes_the_actuator_safe() {
	printf '%s\n' 'step 2 ms' 'state speed' 'input u' 'next speed = u' >"$scratch/true.plant"
	printf '%s\n' 'step 10 ms' 'state speed = 0' 'input u' 'next speed = -u' >"$scratch/wrong.plant"
	printf '%s\n' 'step 10 ms' 'input target' 'output u = target' >"$scratch/law.plant"
	printf '%s\n' 'input speed rig state=0' 'output u rig input=0 safe=3' >"$scratch/ports"
	load_rig "$scratch/true.plant"
	refuses diverged hrpinnctl loop "$scratch/wrong.plant" --controller "$scratch/law.plant" \
		--measure speed --noise 0.01 --process-noise 0.001 --ports "$scratch/ports" \
		--hold target=5 --cycles 300 --overrun skip --cpu 0 -q
	grep '^0.2,[^,]*,5,' "$scratch/.refusal"
	sleep 0.3
	grep 'speed 3$' /sys/kernel/debug/hrpinn_rig/motor
}

closed_loop_has_the_bits_of_the_process() {
	set -- models/servo.plant --controller models/speed_pi.plant --measure speed --noise 0.1 \
		--sensor-noise 0.1 --hold target=50 --steps 200 -q
	hrpinnctl run "$@" >"$scratch/kernel"
	hrpinnctl run "$@" --backend user | cmp - "$scratch/kernel"
}

mpc_reaches_the_set_point() {
	hrpinnctl export models/pendulum.plant -o "$scratch/plain.program"
	hrpinnctl export models/pendulum.plant --jacobians -o "$scratch/jacobians.program"
	printf '%s\n' '0 3.1416 0 0' '4 3.1416 0 0' |
		"$HRPINN_BUILD/examples/mpc" -n 200 -w 1,0.02,0.002 -l -3.5 -h 3.5 \
			"$scratch/plain.program" "$scratch/jacobians.program" >"$scratch/swing.csv"
	[ "$(tail -n 15 "$scratch/swing.csv" | awk -F, '$5 < 0.05 && $5 > -0.05' | wc -l)" = 15 ]
}

run_tests cart_pole_balances_from_the_interrupt divergence_makes_the_actuator_safe \
	closed_loop_has_the_bits_of_the_process mpc_reaches_the_set_point
