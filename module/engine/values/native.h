/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What generated code offers a machine, and what it gets from it. */
#ifndef HRPINN_VALUES_NATIVE_H
#define HRPINN_VALUES_NATIVE_H

/* Changes with this file, or with how a machine lays out its registers. */
#define NATIVE_VERSION 1
#define NATIVE_ENTRIES 3
#define NATIVE_LANES 8

/* To the interpreter this is an instruction, so a whole entry costs one dispatch. */
struct native_insn {
	const void *run;
	float *floats;
	double *doubles;
	const char *image;
	double *history;
	const unsigned long long *age;
	long long *misses_left;
	void *room; /* for the picks of a wide layer */
};

struct insn;

/**
 * struct native_code - one program, as machine code
 * @version: NATIVE_VERSION
 * @size: of @image
 * @image: the program that it was generated from. It serves no other.
 * @entry: each is given its &struct native_insn, and returns 0, or 1 for a fault
 * @batch_entry: the same for NATIVE_LANES trajectories side by side, or NULL
 */
struct native_code {
	unsigned int version, size;
	const void *image;
	const struct insn *(*entry[NATIVE_ENTRIES])(const struct insn *insn);
	const struct insn *(*batch_entry[NATIVE_ENTRIES])(const struct insn *insn);
};

#endif /* HRPINN_VALUES_NATIVE_H */
