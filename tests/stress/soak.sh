# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# Runs soak.c while CPUs, drivers and interfaces come and go, rmmod is tried and allocations fail.
# The kernel's log and kmemleak, which scripts/vm reads afterwards, give the rest of the verdict.

DONE=$(mktemp -u)
DRIVER=/sys/bus/platform/drivers/hrpinn-rig

# Only tasks that ask for it, through make-it-fail, meet these failures.
inject() {
	local kind

	for kind in failslab fail_page_alloc fail_usercopy; do
		cd "/sys/kernel/debug/$kind" || exit
		echo Y >task-filter
		echo 0 >verbose
		echo -1 >./times
		echo "$1" >probability
		[ ! -e ignore-gfp-wait ] || echo N >ignore-gfp-wait
		[ ! -e min-order ] || echo 0 >min-order
		cd - >/dev/null || exit
	done
}

set_up() {
	echo 1000 >/sys/module/hrpinn/parameters/section_us
	tests/driver/rig/load
	echo 31250000 >/sys/kernel/debug/hrpinn_rig/ready_ns
}

# On a busy host, a hart may still be stopping when it is told to start.
replug() {
	echo 0 >/sys/devices/system/cpu/cpu1/online || return
	until echo 1 >/sys/devices/system/cpu/cpu1/online; do sleep 0.1; done
}

rebind() {
	echo hrpinn-rig >$DRIVER/unbind && echo hrpinn-rig >$DRIVER/bind &&
		ip link set vcan0 down && ip link set vcan0 up
}

# Any of them may be in use, which leaves the others to be put back.
reload() {
	local status=0

	rmmod hrpinn_rig && rmmod hrpinn_iio && rmmod hrpinn_can && rmmod hrpinn || status=$?
	[ $status != 0 ] || insmod "$HRPINN_MODULES/hrpinn.ko"
	set_up
	return $status
}

# Unloading the program removes its module.
run_native_code() {
	hrpinnctl load models/pendulum.plant --native --name soak-native >/dev/null || return
	hrpinnctl loop soak-native --hold 1 --cycles 5 --overrun skip --cpu 0 -q >/dev/null
	set -- $?
	hrpinnctl unload soak-native && [ "$1" = 0 ]
}

# report COUNT TEXT
report() {
	[ "$1" -gt 0 ] || printf 'not '
	echo "ok $2: $1 times"
}

disturb() {
	local unplugged=0 unbound=0 removed=0 refused=0 native=0

	# The program needs the module to start. The rig and two kinds of port hold it too.
	until [ -e "$DONE" ] || [ "$(cat /sys/module/hrpinn/refcnt)" -gt 3 ]; do sleep 1; done
	while [ ! -e "$DONE" ]; do
		sleep 2
		replug && unplugged=$((unplugged + 1))
		sleep 2
		rebind && unbound=$((unbound + 1))
		if reload 2>/dev/null; then removed=$((removed + 1)); else refused=$((refused + 1)); fi
		if [ -e "$TMPDIR/soak.pause" ]; then
			run_native_code && native=$((native + 1))
			reload && removed=$((removed + 1))
			rm "$TMPDIR/soak.pause"
		fi
	done
	echo 1..5
	report $unplugged "a CPU went offline"
	report $unbound "the rig's driver was unbound"
	report $native "native code was loaded, run and removed"
	report $refused "rmmod was refused"
	report $removed "rmmod succeeded"
}

set_up
inject 2
disturb >"$DONE.report" &
"$HRPINN_BUILD/tests/stress/soak" "$HRPINN_STRESS_SECONDS"
status=$?
touch "$DONE"
wait
cat "$DONE.report"
inject 0
exit $status
