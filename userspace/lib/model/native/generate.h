/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The C generator. It turns the entries of a verified program into straight-line functions that
 * call the engine's own definitions of the ops, and so give the interpreter's bits. Only numbers
 * from the program reach that code, never names.
 */
#ifndef HRPINN_NATIVE_GENERATE_H
#define HRPINN_NATIVE_GENERATE_H

#include <stdio.h>

#include "module/engine/op.h"

enum dialect {
	DIALECT_NATIVE, /* tables are read from the program's image */
	DIALECT_BATCH, /* likewise, and each register is NATIVE_LANES numbers in a row */
	DIALECT_STANDALONE, /* the source holds its tables */
};

/*
 * Gives text, to free(), that defines @prefix_step(), @prefix_output() and @prefix_range(), which templates/entry.h.in
 * describes. A standalone program gets no function for its range.
 */
char *generate_entries(const struct hrpinn_header *program, enum dialect dialect,
		       const char *prefix);

static inline double double_of(__u64 bits)
{
	double value;

	__builtin_memcpy(&value, &bits, sizeof(value));
	return value;
}

/* The double with these bits, as an expression of the type real. */
void put_real(FILE *out, __u64 bits);

#endif /* HRPINN_NATIVE_GENERATE_H */
