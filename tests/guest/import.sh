#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Imported and quantised models in the kernel, and a model written to a disk that is really full.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

# within_tolerance FOUND EXPECTED: the columns of the first are the last ones of the second.
within_tolerance() {
	[ "$(wc -l <"$1")" = "$(wc -l <"$2")" ]
	paste -d, "$2" "$1" | awk -F, -v n="$(awk -F, '{ print NF; exit }' "$1")" '
		function abs(x) { return x < 0 ? -x : x }
		NR > 1 {
			for (c = NF - n + 1; c <= NF; c++)
				if (abs($c - $(c - n)) > 1e-4 && abs($c - $(c - n)) > 1e-4 * abs($(c - n)))
					bad = 1
		}
		END { exit bad || NR < 2 }'
}

checkpoints_match_pytorch_in_the_kernel() {
	[ -n "${HRPINN_CORPUS-}" ] || skip "HRPINN_CORPUS is not set"
	for file in "$HRPINN_CORPUS"/checkpoints/*.safetensors "$HRPINN_CORPUS"/checkpoints/*.onnx; do
		stem=${file%.*}
		case ${stem##*/} in
		sequential_*) set -- --activation "${stem##*_}" ;;
		*) set -- ;;
		esac
		hrpinnctl import "$file" "$@" -o "$scratch/model"
		hrpinnctl eval "$scratch/model" "$stem.expected.csv" --backend kernel >"$scratch/found"
		within_tolerance "$scratch/found" "$stem.expected.csv"
	done
}

graphs_run_in_the_kernel() {
	printf '%s\n' in0,in1,in2,in3 0.5,-1,2,0.25 -3,0.1,0,7 40,-0.2,1,-1 >"$scratch/points"
	for file in tests/fuzz/import/graph-*.onnx; do
		hrpinnctl import "$file" -o "$scratch/model"
		for backend in kernel user reference; do
			hrpinnctl eval "$scratch/model" "$scratch/points" --backend $backend >"$scratch/$backend"
		done
		cmp "$scratch/kernel" "$scratch/user"
		within_tolerance "$scratch/kernel" "$scratch/reference"
	done
}

a_quantised_model_loads_like_any_other() {
	hrpinnctl quant models/duffing_kan_very_small.safetensors --bits 6 --steps 10 -o "$scratch/six"
	hrpinnctl load "$scratch/six" --name six
	hrpinnctl run six --state 1,0.5 --steps 50 >"$scratch/kernel"
	hrpinnctl unload six
	hrpinnctl run "$scratch/six" --state 1,0.5 --steps 50 --backend user | cmp - "$scratch/kernel"
}

a_full_disk_keeps_the_old_model() {
	old=tests/fuzz/model/version-1.safetensors
	mkdir "$scratch/disk"
	mount -t tmpfs -o size=8k none "$scratch/disk"
	trap 'umount "$scratch/disk"' EXIT
	cp $old "$scratch/disk/model"
	refuses 'No space left' hrpinnctl import models/duffing_mlp_large.safetensors -o "$scratch/disk/model"
	cmp $old "$scratch/disk/model"
	[ "$(ls -A "$scratch/disk")" = model ]
}

run_tests checkpoints_match_pytorch_in_the_kernel graphs_run_in_the_kernel \
	a_quantised_model_loads_like_any_other a_full_disk_keeps_the_old_model
