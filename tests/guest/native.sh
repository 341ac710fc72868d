# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# Native code in the kernel. The machine that runs the guest builds the modules.
. tests/guest/support/tap.sh

export HRPINN_NATIVE_CACHE="$TMPDIR/native-test"
PLANT=tests/cli/everything.plant

modules() {
	grep -c '^hrpinn_n_' /proc/modules || true
}

# rows SOURCE [OPTION...]
rows() {
	hrpinnctl run "$@" --hold u=0.7 --steps 300 2>/dev/null
}

gives_the_bits_of_the_interpreter() {
	rows $PLANT --backend user >"$scratch/expected"
	hrpinnctl load --native $PLANT --name fast
	hrpinnctl info fast --json | grep -q '"native": *true'
	rows fast | cmp - "$scratch/expected"
	[ "$(modules)" = 1 ]
	refuses . rmmod "$(grep -o '^hrpinn_n_[0-9a-f]*' /proc/modules)"
	hrpinnctl unload fast
	[ "$(modules)" = 0 ]
}

a_second_load_builds_nothing() {
	MAKE=false hrpinnctl load --native $PLANT --name fast
	hrpinnctl unload fast
}

runs_a_loop() {
	hrpinnctl loop --native $PLANT --hold u=0.7 --cycles 20 >"$scratch/rows"
	[ "$(wc -l <"$scratch/rows")" -gt 2 ]
	[ "$(modules)" = 0 ]
}

serves_whoever_loads_that_program() {
	hrpinnctl export $PLANT -o "$scratch/plant.ko"
	insmod "$scratch/plant.ko"
	hrpinnctl load $PLANT --name same
	hrpinnctl load $PLANT --name other --set gain=3
	hrpinnctl info same --json | grep -q '"native": *true'
	hrpinnctl info other --json | grep -q '"native": *false'
	hrpinnctl unload same other
	rmmod "$(grep -o '^hrpinn_n_[0-9a-f]*' /proc/modules)"
}

# The module's copy of the program is replaced by one with another constant.
refuses_code_that_does_not_match() {
	hrpinnctl export $PLANT -o "$scratch/plant.ko"
	hrpinnctl export $PLANT --set gain=3 -o "$scratch/other.program"
	start=$(strings -t d "$scratch/plant.ko" | awk '$2 == "HRPG" { print $1; exit }')
	dd if="$scratch/other.program" of="$scratch/plant.ko" bs=1 seek="$start" conv=notrunc
	refuses '[Ii]nvalid exchange' insmod "$scratch/plant.ko"
	[ "$(modules)" = 0 ]
}

names_what_is_missing() {
	refuses 'needs its headers' env KDIR=/nowhere hrpinnctl load --native models/pendulum.plant
	refuses 'not installed' env MAKE=absent hrpinnctl load --native models/pendulum.plant
	chmod 666 /dev/hrpinn
	refuses 'needs root' /usr/bin/setpriv --reuid 1000 hrpinnctl load --native models/pendulum.plant
	chmod 600 /dev/hrpinn
}

run_tests gives_the_bits_of_the_interpreter a_second_load_builds_nothing runs_a_loop \
	serves_whoever_loads_that_program refuses_code_that_does_not_match names_what_is_missing
