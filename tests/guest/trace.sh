#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# hrpinnctl trace, against perf and against the rollout's own report.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

PLANT=models/pendulum.plant

# rollout STEPS: the words of a command that runs so many.
rollout() {
	echo "hrpinnctl run $PLANT --hold 1 --steps $1 --every $1 --json"
}

# A debug kernel fits one step in a usual section, and would take minutes over a long rollout.
lengthen_sections() {
	echo 1000 >/sys/module/hrpinn/parameters/section_us
}

# first KEY FILE: the first number under that key in a JSON report.
first() {
	sed -n "s/.*\"$1\": \\([0-9]*\\).*/\\1/p" "$2" | head -n 1
}

# shellcheck disable=SC2046
trace_agrees_with_perf_and_the_rollout() {
	hrpinnctl trace --json --perfetto "$scratch/timeline" -- \
		perf stat -x, -o "$scratch/stat" -e hrpinn/steps/,hrpinn/sections/ -- \
		perf record -q -B -N -m 512 -o "$scratch/data" -e hrpinn:hrpinn_section -- \
		$(rollout 3000) >"$scratch/trace" 2>"$scratch/run"
	sections=$(first sections "$scratch/run")
	[ "$sections" -gt 1 ]
	[ "$(first steps "$scratch/trace")" = 3000 ]
	for key in sections busy_ns; do
		[ "$(first $key "$scratch/trace")" = "$(first $key "$scratch/run")" ]
	done
	[ "$(first max_ns "$scratch/trace")" = "$(first max_section_ns "$scratch/run")" ]
	[ "$(first dropped_events "$scratch/trace")" = 0 ]
	[ "$(awk '/"count"/ { sum += $2 } END { print sum }' "$scratch/trace")" = "$sections" ]
	grep '^3000,,hrpinn/steps/' "$scratch/stat"
	grep "^$sections,,hrpinn/sections/" "$scratch/stat"
	[ "$(perf script -i "$scratch/data" -F trace | grep -c steps=)" = "$sections" ]
	[ "$(grep -c '"cat":"section"' "$scratch/timeline")" = "$sections" ]
}

# A rollout spends many ticks in sections, so the timer must land in some.
# shellcheck disable=SC2046
slow_sections_show_their_interrupts() {
	lengthen_sections
	hrpinnctl trace -t 1ns -- $(rollout 200000) >"$scratch/report"
	grep -E 'steps in [0-9.]+ us;.* [a-z_-]*timer [0-9.]+ us' "$scratch/report" | head -n 1 | grep .
	hrpinnctl trace -t 1ns -- $(rollout 200000) --mask-irqs >"$scratch/report"
	grep -q 'no interrupt' "$scratch/report"
	[ "$(grep -c 'us;.* us' "$scratch/report")" = 0 ]
}

# shellcheck disable=SC2046
stop_shows_one_section_with_the_jit_switched() {
	jit=/proc/sys/net/core/bpf_jit_enable
	if [ -e $jit ]; then
		before=$(cat $jit)
		trap 'echo "$before" >$jit || true' EXIT
		echo $((!before)) >$jit || true # it may be always on
	fi
	cpu=$(($(nproc) - 1))
	hrpinnctl trace -t 1ns --stop -- taskset -c $cpu $(rollout 1e12) >"$scratch/report"
	[ "$(grep -c ' steps in ' "$scratch/report")" = 1 ]
	grep " cpu $cpu " "$scratch/report"
}

# The tracer is stopped while the rollout fills its buffer.
dropped_events_are_counted() {
	lengthen_sections
	hrpinnctl trace -t 1ns --buffer 4 --json -- sh -c \
		"kill -STOP \$PPID; $(rollout 200000); kill -CONT \$PPID" \
		>"$scratch/trace" 2>"$scratch/run"
	grep 'found the buffer full' "$scratch/run"
	[ "$(first steps "$scratch/trace")" = 200000 ]
	missing=$(($(first slow "$scratch/trace") - $(grep -c '"pid"' "$scratch/trace")))
	# The program's unloading is an event too, and may have found room.
	case $(($(first dropped_events "$scratch/trace") - missing)) in
	0 | 1) [ $missing -gt 0 ] ;;
	*) false ;;
	esac
}

programs_are_named_and_chosen() {
	hrpinnctl load $PLANT -n early
	printf "step 1\nstate x\nx' = 1 + x^2\n" >"$scratch/late.plant"
	work="hrpinnctl load $scratch/late.plant --replace; hrpinnctl run late --steps 99;
		hrpinnctl run early --steps 7"
	hrpinnctl trace -- sh -c "$work" >"$scratch/both"
	hrpinnctl trace -p early -- sh -c "$work" >"$scratch/one"
	hrpinnctl unload early late
	grep -E ' early +hrpinnctl +7 ' "$scratch/both"
	[ "$(awk '$2 == "late" { print $8 }' "$scratch/both")" = 1 ]
	grep -E ' early +hrpinnctl +7 ' "$scratch/one"
	[ "$(grep -c ' late ' "$scratch/one")" = 0 ]
}

top_shows_rates() {
	hrpinnctl trace --top --interval 50ms -- sh -c "$(rollout 1000); sleep 0.3" >"$scratch/views"
	grep -A 1 'steps/s' "$scratch/views" | grep -E 'hrpinnctl +[0-9.]+ +[1-9]'
}

# A format in which each step count lies where the program's id does must be obeyed.
# shellcheck disable=SC2046
the_layout_comes_from_the_kernel() {
	tracefs=$scratch/sys/kernel/tracing
	for event in section rollout fault keep unload; do
		mkdir -p "$tracefs/events/hrpinn/hrpinn_$event"
		sed 's/\(u32 steps;.offset:\)12/\18/' /sys/kernel/tracing/events/hrpinn/hrpinn_$event/format \
			>"$tracefs/events/hrpinn/hrpinn_$event/format"
	done
	touch "$tracefs/uprobe_events"
	ln -s /proc "$scratch/proc"
	HRPINN_SYSROOT=$scratch hrpinnctl trace --json -- $(rollout 3000) >"$scratch/trace"
	[ "$(first steps "$scratch/trace")" = \
		$(($(first id "$scratch/trace") * $(first sections "$scratch/trace"))) ]
}

failures_are_named() {
	refuses 'status 3' hrpinnctl trace -- sh -c 'exit 3'
	refuses 'cannot write' hrpinnctl trace --perfetto "$scratch/none/timeline"
	refuses 'expected an id or a name' hrpinnctl trace -p nothing
	refuses 'no tracepoints.*CONFIG_FTRACE' env HRPINN_SYSROOT="$scratch" hrpinnctl trace -d 1ms
	refuses 'needs root' /usr/bin/setpriv --bounding-set -all hrpinnctl trace -d 1ms
}

run_tests trace_agrees_with_perf_and_the_rollout slow_sections_show_their_interrupts \
	stop_shows_one_section_with_the_jit_switched dropped_events_are_counted \
	programs_are_named_and_chosen top_shows_rates the_layout_comes_from_the_kernel failures_are_named
