/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn: steps with their exact derivatives, on either backend.
 *
 *	x[k + 1] = F(x[k], u[k])	A = dF/dx	B = dF/du
 *	y[k] = G(x[k], u[k])		C = dG/dx	D = dG/du
 *
 * The program comes from "hrpinnctl export --jacobians", or from hrpinn_model_with_jacobians(). It
 * computes only the entries that can be other than zero. Errors are reported as in hrpinn.h.
 */
#ifndef HRPINN_JACOBIAN_H
#define HRPINN_JACOBIAN_H

#include "hrpinn.h"

#ifdef __cplusplus
extern "C" {
#endif

struct hrpinn_jacobian;

/* Borrows @program, which must outlive the result. Free that with hrpinn_jacobian_close(). */
struct hrpinn_jacobian *hrpinn_jacobian_open(struct hrpinn *program);
void hrpinn_jacobian_close(struct hrpinn_jacobian *jacobian);

/**
 * struct hrpinn_sparsity - which entries of the block matrix [A B; C D] a program computes
 * @states: the size of x. The past values of a delayed input are states here.
 * @inputs: the size of u
 * @outputs: the size of y
 * @entries: how many it computes
 * @row: of each entry; C and D begin at row @states
 * @column: likewise for B and D. The entries are in order of rows, and then of columns.
 */
struct hrpinn_sparsity {
	uint32_t states, inputs, outputs, entries;
	const uint32_t *row, *column;
};

/* The result belongs to @jacobian. */
const struct hrpinn_sparsity *hrpinn_jacobian_sparsity(const struct hrpinn_jacobian *jacobian);

/* Room for whole matrices, stored by rows. Any may be NULL. */
struct hrpinn_matrices {
	double *A, *B, *C, *D;
};

/* Advances @state. @outputs and @matrices, which may be NULL, are for the state before the step. */
int hrpinn_jacobian_step(struct hrpinn_jacobian *jacobian, double *state, const double *inputs,
			 double *outputs, const struct hrpinn_matrices *matrices);

/*
 * Advances @state by @steps steps, with a row of @inputs for each. Row k of @rows receives x[k],
 * y[k] and the entries there, so it is states + outputs + entries wide. Fails as
 * hrpinn_rollout() does. @result may be NULL.
 */
int hrpinn_jacobian_rollout(struct hrpinn_jacobian *jacobian, double *state, uint64_t steps,
			    const double *inputs, double *rows, struct hrpinn_result *result);

/* Spreads the entries of @count such rows out into that many of each matrix. */
void hrpinn_jacobian_expand(const struct hrpinn_jacobian *jacobian, const double *rows,
			    uint64_t count, const struct hrpinn_matrices *matrices);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_JACOBIAN_H */
