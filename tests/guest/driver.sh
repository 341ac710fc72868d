# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# The interface for other modules, through the example and tests/driver.
. tests/guest/support/tap.sh

# load_sum NAME [COMMAND...]: each step adds the input to the state, exactly.
load_sum() {
	local name=$1

	shift
	printf '%s\n' 'version 1' 'step 1024 Hz' 'integrator euler' 'state sum' 'input u' \
		"sum' = 1024 * u" 'output twice = 2 * sum' >"$scratch/sum.plant"
	chmod a+rx "$scratch"
	"$@" hrpinnctl load "$scratch/sum.plant" --name "$name"
}

# shows MODULE PARAMETER VALUE
shows() {
	[ "$(cat "/sys/module/hrpinn_$1/parameters/$2")" = "$(printf %u "$3")" ]
}

fails_with() {
	[ "$(cat "/sys/module/hrpinn_contexts/parameters/$1")" = "-$2" ]
}

steps_from_an_interrupt_thread() {
	load_sum sum
	insmod "$HRPINN_MODULES/hrpinn_example.ko" name=sum input=-3 steps=100
	hrpinnctl unload sum
	until shows example steps 0; do sleep 0.1; done
	shows example state 0xc072c00000000000 # -300
	refuses . rmmod hrpinn
	rmmod hrpinn_example
}

steps_in_every_context() {
	load_sum driven
	insmod "$HRPINN_MODULES/hrpinn_contexts.ko"
	hrpinnctl unload driven
	shows contexts task 0
	shows contexts preemption_off 0
	shows contexts interrupts_off 0
	shows contexts hard_interrupt 0
	shows contexts soft_interrupt 0
	fails_with nan_input 33
	shows contexts state 0x4014000000000000 # 5
	shows contexts output 0x41200000        # 10
	rmmod hrpinn_contexts
}

refuses_a_missing_name() {
	refuses 'No such file|nknown symbol' insmod "$HRPINN_MODULES/hrpinn_example.ko" name=missing
}

refuses_the_program_of_a_user() {
	chmod 666 /dev/hrpinn
	load_sum planted /usr/bin/setpriv --reuid 1000 || true
	chmod 600 /dev/hrpinn
	refuses 'not permitted' insmod "$HRPINN_MODULES/hrpinn_example.ko" name=planted
	hrpinnctl unload planted
}

run_tests steps_from_an_interrupt_thread steps_in_every_context \
	refuses_a_missing_name refuses_the_program_of_a_user
