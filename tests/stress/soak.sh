# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# Runs soak.c while CPUs come and go, rmmod is tried and allocations fail.
# The kernel's log and kmemleak, which scripts/vm reads afterwards, give the rest of the verdict.

DONE=$(mktemp -u)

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
	done
}

disturb() {
	local unplugged=0 attempts=0 removed=0

	# The program needs the module to start.
	until [ -e "$DONE" ] || [ "$(cat /sys/module/hrpinn/refcnt)" -gt 0 ]; do sleep 1; done
	while [ ! -e "$DONE" ]; do
		sleep 2
		echo 0 >/sys/devices/system/cpu/cpu1/online && unplugged=$((unplugged + 1))
		echo 1 >/sys/devices/system/cpu/cpu1/online
		attempts=$((attempts + 1))
		if rmmod hrpinn 2>/dev/null; then
			removed=$((removed + 1))
			insmod "$HRPINN_MODULES/hrpinn.ko"
		fi
	done
	echo "# a CPU went offline $unplugged times; $removed of $attempts tries removed the module"
}

inject 2
disturb &
"$HRPINN_BUILD/tests/stress/soak" "$HRPINN_STRESS_SECONDS"
status=$?
touch "$DONE"
wait
inject 0
exit $status
