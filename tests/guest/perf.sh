# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# The distribution's perf, and ftrace, against what hrpinnctl ran.
. tests/guest/support/tap.sh

RUN='hrpinnctl run models/pendulum.plant --state 1,0 --steps 12345 --every 5000'
TRACING=/sys/kernel/tracing

count_of() {
	awk -F ';' -v event="$1" '$3 == event { print $1 }' "$scratch/counts"
}

stat_counts_a_task_exactly() {
	# shellcheck disable=SC2086
	perf stat -x ';' -o "$scratch/counts" -e hrpinn/steps/,hrpinn/faults/,hrpinn/sections/ \
		-e hrpinn:hrpinn_section -- $RUN
	[ "$(count_of hrpinn/steps/)" = 12345 ]
	[ "$(count_of hrpinn/faults/)" = 0 ]
	[ "$(count_of hrpinn/sections/)" -gt 1 ]
	[ "$(count_of hrpinn/sections/)" = "$(count_of hrpinn:hrpinn_section)" ]
}

stat_counts_one_program_on_all_cpus() {
	id=$(hrpinnctl load models/pendulum.plant --name watched --json | sed -n 's/.*"id": *\([0-9]*\).*/\1/p')
	perf stat -a -x ';' -o "$scratch/counts" -e "hrpinn/steps/,hrpinn/steps,program=$id/" -- \
		sh -c "$RUN && hrpinnctl run watched --state 1,0 --steps 55"
	hrpinnctl unload watched
	[ "$(count_of hrpinn/steps/)" = 12400 ]
	[ "$(count_of "hrpinn/steps,program=$id/")" = 55 ]
}

record_sees_every_section() {
	# shellcheck disable=SC2086
	perf record -q -B -N --no-bpf-event --synth=no -m 1024 -o "$scratch/data" \
		-e hrpinn:hrpinn_section -- $RUN
	perf script -i "$scratch/data" -F trace >"$scratch/sections"
	[ "$(awk -F 'steps=' '{ sum += $2 } END { print sum }' "$scratch/sections")" = 12345 ]
}

ftrace_tells_the_life_of_a_program() {
	printf '%s\n' 'version 1' 'step 1 s' 'integrator euler' 'state x' "x' = x" >"$scratch/boom.plant"
	echo >$TRACING/trace
	echo 1 >$TRACING/events/hrpinn/enable
	hrpinnctl load "$scratch/boom.plant"
	refuses 'step 128' hrpinnctl run boom --state 1 --steps 200
	hrpinnctl unload boom
	echo 0 >$TRACING/events/hrpinn/enable
	cat $TRACING/trace >"$scratch/trace"
	[ "$(sed -n 's/.* hrpinn_\([a-z]*\): .*/\1/p' "$scratch/trace" | uniq | xargs)" = \
		'load keep section fault rollout unload' ]
	grep 'hrpinn_keep: id=[0-9]* name=boom$' "$scratch/trace"
	grep 'hrpinn_fault: id=[0-9]* error=34 steps=127$' "$scratch/trace"
}

run_tests stat_counts_a_task_exactly stat_counts_one_program_on_all_cpus \
	record_sees_every_section ftrace_tells_the_life_of_a_program
