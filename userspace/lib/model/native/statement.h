/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The C for one op. */
#ifndef HRPINN_NATIVE_STATEMENT_H
#define HRPINN_NATIVE_STATEMENT_H

#include "model/native/generate.h"

/**
 * struct generator - the state of one function
 * @program: verified
 * @dialect: of the code
 * @prefix: of its names
 * @lane: follows a variable's name: nothing, or in a batch "[l]"
 * @writer: for each double register, the op of this function that last wrote it, or NULL
 */
struct generator {
	const struct hrpinn_header *program;
	enum dialect dialect;
	const char *prefix, *lane;
	const struct hrpinn_op **writer;
};

/*
 * Some ops have a quick form that is right for all ordinary operands. @compute then uses it
 * unconditionally, and if @doubt holds, @repair must run before the results are used.
 */
struct statement {
	FILE *declare, *compute, *doubt, *repair;
};

static inline unsigned int op_number(const struct generator *generator, const struct hrpinn_op *op)
{
	return (unsigned int)(op - hrpinn_ops(generator->program));
}

/* The expression for the present value of a double register. */
void put_double(FILE *out, const struct generator *generator, __u32 number);
/* Its place in the file of doubles. */
void put_double_place(FILE *out, const struct generator *generator, __u32 number);

/* The tables and functions that @op needs before its entry. */
void put_definitions(FILE *out, const struct generator *generator, const struct hrpinn_op *op);
void put_statement(const struct statement *to, const struct generator *generator,
		   const struct hrpinn_op *op);

/* Whether a compiler can be relied on to put the lanes of @op into vectors. */
bool op_vectorises(const struct hrpinn_op *op);

#endif /* HRPINN_NATIVE_STATEMENT_H */
