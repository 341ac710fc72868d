#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# hrpinnctl loop and the observer example, in the kernel.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

MODEL=models/duffing_kan_small.safetensors
SERVO=models/servo.plant
# An emulator with the kernel's checkers cannot serve a thousand periods a second.
SLOWDOWN=1
[ "$HRPINN_GUEST" != debug ] || SLOWDOWN=8

# same_rows COLUMNS: those of $scratch/loop are the rows of $scratch/run after its first.
same_rows() {
	sed 2d "$scratch/run" >"$scratch/expected"
	cut -d, -f "1-$1" "$scratch/loop" | cmp - "$scratch/expected"
}

rows_equal_those_of_run() {
	hrpinnctl load $MODEL --name duffing
	hrpinnctl run duffing --state 1,0.5 --steps 10 >"$scratch/run"
	hrpinnctl loop duffing --state 1,0.5 --cycles 10 --catch-up 1e6 --context thread \
		>"$scratch/loop" 2>"$scratch/log"
	hrpinnctl unload duffing
	same_rows 3
	grep jitter "$scratch/log"
	case $(uname -v) in
	*PREEMPT_RT*) [ "$(grep -c 'not PREEMPT_RT' "$scratch/log")" = 0 ] ;;
	*) grep 'not PREEMPT_RT' "$scratch/log" ;;
	esac
}

# The start lies in the past, so the loop has hundreds of periods to catch up.
rows_equal_those_of_run_when_late() {
	awk 'BEGIN { print "torque"; for (k = 0; k <= 400; k++) print k * k % 17 - 8 }' >"$scratch/u.csv"
	set -- models/pendulum.plant --state 1,0.5 --inputs "$scratch/u.csv"
	hrpinnctl run "$@" >"$scratch/run"
	hrpinnctl loop "$@" --catch-up 1e6 --start "$(awk '{ print $1 - 1 }' /proc/uptime)" \
		--period 5ms --any-period >"$scratch/loop"
	same_rows 3
	[ "$(cut -d, -f6 "$scratch/loop" | grep -c 1)" -gt 100 ]
}

priority_needs_the_capability() {
	refuses CAP_SYS_NICE /usr/bin/setpriv --bounding-set -sys_nice \
		hrpinnctl loop $SERVO --cycles 1
}

ports_need_the_capability() {
	refuses CAP_SYS_RAWIO /usr/bin/setpriv --bounding-set -sys_rawio \
		hrpinnctl loop models/speed_pi.plant --ports models/motor_rig.ports --hold target=1
}

# On a busy host the rig loses time, so tests/cli/test_tutorial.py checks the speed, under --icount.
drives_the_motor_until_it_is_killed() {
	local motor=/sys/kernel/debug/hrpinn_rig/motor

	[ -e /sys/firmware/devicetree/base/hrpinn-ports ] || skip "no device tree"
	[ $SLOWDOWN = 1 ] || skip "this guest is too slow for the encoder"
	tests/driver/rig/load models/motor_rig.plant || skip "no rig"
	echo 1000 >/sys/module/hrpinn/parameters/section_us
	hrpinnctl loop models/speed_pi.plant --ports models/motor_rig.ports --hold target=60 \
		--overrun skip --context interrupt >/dev/null &
	owner=$!
	trap 'kill -KILL $owner 2>/dev/null || true; wait' EXIT
	for tries in $(seq 1000) never; do
		kill -0 $owner
		if awk '$2 + 0 > 0 && $4 >= 40 { driven = 1 } END { exit !driven }' $motor; then break; fi
		sleep 0.05
	done
	[ "$tries" != never ]
	kill -KILL $owner
	wait $owner || true
	grep 'duty 0.000' $motor
}

observer_raises_its_alarm_after_the_change() {
	hrpinnctl export $SERVO -o "$scratch/servo.program"
	hrpinnctl linearize $SERVO --state speed=100 --measure speed --noise 0.1 \
		--process-noise 0.005 --threshold 3 -o "$scratch/servo.observer"
	"$HRPINN_BUILD/examples/observer" -s $SLOWDOWN "$scratch/servo.program" \
		"$scratch/servo.observer" >"$scratch/motor.csv"
	# Friction changes in row 1001, which is on line 1002.
	[ "$(grep -n -m 1 ',1$' "$scratch/motor.csv" | cut -d: -f1)" -gt 1002 ]
}

run_tests rows_equal_those_of_run rows_equal_those_of_run_when_late priority_needs_the_capability \
	ports_need_the_capability drives_the_motor_until_it_is_killed \
	observer_raises_its_alarm_after_the_change
