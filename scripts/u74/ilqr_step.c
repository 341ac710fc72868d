// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * For scripts/bench/control: the arithmetic of the predictive example in one step of its horizon,
 * backwards and forwards, without the model's own. given.h has the sizes N and M, the sparsity,
 * and the arrays row, u, goal, weight, low and high.
 */
#include "userspace/examples/ilqr.h"
#include "given.h"
#include "marked.h"

const struct hrpinn_sparsity *hrpinn_jacobian_sparsity(const struct hrpinn_jacobian *jacobian)
{
	return &sparsity;
}

__attribute__((noipa)) int hrpinn_step_double(struct hrpinn *program, double *state,
					      const double *inputs, double *outputs)
{
	return 0;
}

/* Volatile, since the example does not know its sizes when it is compiled. */
static volatile int states = N, inputs = M;
static double value[N + 1][N], gain[M][N + 1], period[N], trial[M];

int run(void)
{
	struct ilqr c = { .horizon = 1, .weight = weight, .low = low, .high = high };
	double cost = 0;

	c.n = states;
	c.m = inputs;
	c.plan = u;
	c.trial = trial;
	c.rows = row;
	c.gain = gain[0];
	c.terminal = value[0];
	c.period = period;
	for (int i = 0; i < N; i++)
		value[i][i] = 100 * weight[i];
	u74_begin();
	if (BACKWARDS) {
		cost = ilqr_stage_cost(&c, row, u, goal);
		ilqr_step_back(&c, row, u, goal, value, gain);
	} else {
		cost = ilqr_try(&c, row, goal, 1);
	}
	u74_end();
	return !isfinite(cost + value[0][0]);
}
