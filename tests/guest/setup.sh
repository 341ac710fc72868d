#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What a new user meets: the demo, hrpinnctl doctor on a real kernel, and loading models at boot.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

MODEL=models/duffing_kan_small.safetensors

demo_rolls_out_both_models() {
	scripts/guest/demo >"$scratch/demo"
	[ "$(grep -c '^0,1,0.5$' "$scratch/demo")" = 2 ]
}

doctor_accepts_the_loaded_module() {
	hrpinnctl doctor >"$scratch/report"
	grep '^ok  *module' "$scratch/report"
	grep '^ok  *device' "$scratch/report"
	grep '^ok  *tracing' "$scratch/report"
	grep '^ok  *ports' "$scratch/report"
	grep -E '^(ok|note) +interrupt +.*(costs [1-9]|SVE)' "$scratch/report"
}

selftest_passes_and_times_each_context() {
	echo 1000 >/sys/module/hrpinn/parameters/section_us
	hrpinnctl selftest --duration 1s -o "$scratch/report"
	[ "$(grep -c '"result": "passed"' "$scratch/report")" = 4 ]
	[ "$(grep -c '"context": ".* thread"' "$scratch/report")" = 4 ]
	grep -E '"context": "interrupt"|"interrupt": ".*SVE' "$scratch/report"
	[ "$(grep -Ec '"kernel_ns": [1-9]' "$scratch/report")" = 6 ]
}

doctor_explains_permissions() {
	refuses 'problem +device .*no permission' su -p tester -c 'hrpinnctl doctor'
}

bad_model_at_boot_does_not_stop_the_others() {
	head -c 100 $MODEL >"$scratch/broken.safetensors"
	cp $MODEL "$scratch/plant.safetensors"
	cp $MODEL "$scratch/plant.safetensors~"
	refuses broken.safetensors packaging/load-models "$scratch"
	rm "$scratch/broken.safetensors"
	packaging/load-models "$scratch"
	hrpinnctl run plant --state 1,0.5 --steps 1
	hrpinnctl unload plant
	[ "$(hrpinnctl list | grep -c 'plant\|broken')" = 0 ]
}

run_tests demo_rolls_out_both_models doctor_accepts_the_loaded_module doctor_explains_permissions \
	bad_model_at_boot_does_not_stop_the_others selftest_passes_and_times_each_context
