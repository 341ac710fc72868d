# SPDX-License-Identifier: GPL-2.0 OR MIT
# The fuzzers are built without OpenMP and BLAS, so this one takes only what reads recordings.
$(O)/tests/fuzz/dataset: $(call objects,$(wildcard userspace/lib/train/recording/*.c) \
	userspace/lib/train/data.c)
