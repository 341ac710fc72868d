# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# The module's parameters, and loading and removing it.
. tests/guest/support/tap.sh

SECTION=/sys/module/hrpinn/parameters/section_us

set_section() {
	echo "$1" | tee $SECTION
}

section_is_between_1_and_1000_us() {
	refuses . set_section 0
	refuses . set_section 1001
	[ "$(cat $SECTION)" = 50 ]
}

an_open_descriptor_pins_the_module() {
	exec 3</dev/hrpinn
	refuses . rmmod hrpinn
	[ -c /dev/hrpinn ]
}

removal_drops_kept_programs() {
	hrpinnctl load models/pendulum.plant --name dropped
	rmmod hrpinn
	[ ! -e /dev/hrpinn ]
	[ ! -e /sys/bus/event_source/devices/hrpinn ]
	refuses modprobe hrpinnctl list
	insmod "$HRPINN_MODULES/hrpinn.ko" section_us=20
	[ "$(cat $SECTION)" = 20 ]
	set_section 50
	refuses 'no program' hrpinnctl unload dropped
}

run_tests section_is_between_1_and_1000_us an_open_descriptor_pins_the_module \
	removal_drops_kept_programs
