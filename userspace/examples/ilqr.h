/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Iterative LQR with bounded inputs, for any model. It needs only libhrpinn. The plan u minimises
 *
 *	sum over k < N of (e[k]' Q e[k] + d[k]' R d[k]) / 2  +  e[N]' P e[N] / 2
 *
 * where e and d are the distances of the states and inputs from a path. P is the cost of steering
 * for ever after, by the LQR, so a short horizon is still stable.
 */
#ifndef ILQR_H
#define ILQR_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <hrpinn_jacobian.h>

#define ILQR_TRIALS 6 /* of ever shorter moves */
#define ILQR_TERMINAL_STEPS 20000

/* The caller fills in the first group. A point is the states and then the inputs. */
struct ilqr {
	struct hrpinn *model;
	struct hrpinn_jacobian *jacobian; /* of the same model */
	int horizon;
	const double *weight; /* a point's: the diagonals of Q and R */
	const double *low, *high; /* of the inputs */

	int n, m, width;
	double *plan, *trial; /* [horizon][m] */
	double *rows; /* along the plan, with the Jacobians */
	double *gain; /* [horizon][m][n + 1]: feedback, then the move */
	double *terminal; /* P, as a value function */
	double *period; /* of each state that wraps, or 0 */
};

/* to += factor * from. Four at a time, since an in-order core would wait for each product. */
static inline void ilqr_add(double *to, double factor, const double *from, int count)
{
	for (; count >= 4; count -= 4, to += 4, from += 4) {
		double a = to[0] + factor * from[0], b = to[1] + factor * from[1];
		double c = to[2] + factor * from[2], d = to[3] + factor * from[3];

		to[0] = a;
		to[1] = b;
		to[2] = c;
		to[3] = d;
	}
	while (count--)
		*to++ += factor * *from++;
}

static double ilqr_distance(const struct ilqr *c, int i, double a, double b)
{
	return c->period[i] ? remainder(a - b, c->period[i]) : a - b;
}

static double ilqr_stage_cost(const struct ilqr *c, const double *x, const double *u,
			      const double *goal)
{
	double cost = 0;

	for (int i = 0; i < c->n + c->m; i++) {
		double e = i < c->n ? ilqr_distance(c, i, x[i], goal[i]) : u[i - c->n] - goal[i];

		cost += c->weight[i] * e * e / 2;
	}
	return cost;
}

/* A value function is [n + 1][n]: its second derivatives, then its gradient. Gives the cost. */
static double ilqr_final_cost(const struct ilqr *c, const double *x, const double *goal,
			      double value[][c->n])
{
	double cost = 0;

	memcpy(value, c->terminal, sizeof(double[c->n + 1][c->n]));
	for (int i = 0; i < c->n; i++)
		ilqr_add(value[c->n], ilqr_distance(c, i, x[i], goal[i]), value[i], c->n);
	for (int i = 0; i < c->n; i++)
		cost += value[c->n][i] * ilqr_distance(c, i, x[i], goal[i]) / 2;
	return cost;
}

/* Solves the inputs' rows of @q for @gain. An input that is @held has no feedback, and its move. */
static void ilqr_solve(int n, int m, double q[][n + m + 1], const bool *held, double gain[][n + 1])
{
	double a[m][m];

	for (int i = 0; i < m; i++) {
		for (int j = 0; j < m; j++)
			a[i][j] = held[i] ? i == j : q[n + i][n + j];
		for (int j = 0; j < n; j++)
			gain[i][j] = held[i] ? 0 : -q[n + i][j];
		gain[i][n] = held[i] ? gain[i][n] : -q[n + i][n + m];
	}
	for (int k = 0; k < m; k++) {
		double inverse = 1 / a[k][k];

		for (int j = k; j < m; j++)
			a[k][j] *= inverse;
		for (int j = 0; j <= n; j++)
			gain[k][j] *= inverse;
		for (int i = 0; i < m; i++) {
			if (i == k)
				continue;
			ilqr_add(gain[i], -a[i][k], gain[k], n + 1);
			ilqr_add(a[i], -a[i][k], a[k], m);
		}
	}
}

/* The best move from @u within the bounds, by an active set. With no @u there are no bounds. */
static void ilqr_move(const struct ilqr *c, double q[][c->n + c->m + 1], const double *u,
		      double gain[][c->n + 1])
{
	int n = c->n, m = c->m;
	bool held[m], changed = true;

	memset(held, 0, sizeof(held));
	for (int round = 0; changed && round <= 2 * m; round++) {
		ilqr_solve(n, m, q, held, gain);
		changed = false;
		for (int i = 0; u && i < m; i++) {
			double least = c->low[i] - u[i], most = c->high[i] - u[i];
			double move = gain[i][n], slope = q[n + i][n + m];

			for (int j = 0; j < m; j++)
				slope += q[n + i][n + j] * gain[j][n];
			if (held[i] ? (move == least) == (slope > 0) :
				      move >= least && move <= most)
				continue;
			held[i] = !held[i];
			gain[i][n] = fmin(fmax(move, least), most);
			changed = true;
		}
	}
}

/* One step of the Riccati recursion: takes @value from the state after @row back to that of @row. */
static void ilqr_step_back(const struct ilqr *c, const double *row, const double *u,
			   const double *goal, double value[][c->n], double gain[][c->n + 1])
{
	const struct hrpinn_sparsity *f = hrpinn_jacobian_sparsity(c->jacobian);
	const double *entry = row + c->n + f->outputs;
	int n = c->n, size = n + c->m;
	double fv[size + 1][n], vf[size + 1], q[size][size + 1];

	/* With F = [A B]: q = F' V F and, in its last column, F' v; both plus the step's own cost. */
	memset(fv, 0, sizeof(fv));
	memset(q, 0, sizeof(q));
	memcpy(fv[size], value[n], sizeof(fv[size]));
	for (uint32_t k = 0; k < f->entries && f->row[k] < f->states; k++)
		ilqr_add(fv[f->column[k]], entry[k], value[f->row[k]], n);
	for (uint32_t i = 0, k = 0; i < f->states; i++) {
		for (int j = 0; j <= size; j++)
			vf[j] = fv[j][i];
		for (; k < f->entries && f->row[k] == i; k++) {
			int j = (int)f->column[k];

			ilqr_add(q[j] + j, entry[k], vf + j, size + 1 - j);
		}
	}
	for (int i = 0; i < size; i++) {
		q[i][i] += c->weight[i];
		if (u)
			q[i][size] += c->weight[i] * (i < n ? ilqr_distance(c, i, row[i], goal[i]) :
							      u[i - n] - goal[i]);
		for (int j = 0; j < i; j++)
			q[i][j] = q[j][i];
	}

	ilqr_move(c, q, u, gain);
	for (int i = 0; i < n; i++) {
		q[i][n] = q[i][size];
		for (int k = 0; k < c->m; k++)
			ilqr_add(q[i] + i, q[n + k][i], gain[k] + i, n + 1 - i);
		for (int j = i; j < n; j++)
			value[i][j] = value[j][i] = q[i][j];
		value[n][i] = q[i][n];
	}
}

/* Tries a @share of the move, with feedback, and gives its cost; infinite if the model blows up. */
static double ilqr_try(struct ilqr *c, const double *state, const double *path, double share)
{
	int n = c->n, m = c->m;
	double x[n], e[n + 1], value[n + 1][n], cost = 0;
	const double *gain = c->gain, *row = c->rows, *plan = c->plan;

	memcpy(x, state, sizeof(x));
	e[n] = share;
	for (double *u = c->trial; u < c->trial + (size_t)c->horizon * m; u += m) {
		for (int i = 0; i < n; i++)
			e[i] = ilqr_distance(c, i, x[i], row[i]);
		for (int i = 0; i < m; i++) {
			double sum = *plan++;

			for (int j = 0; j <= n; j++)
				sum += *gain++ * e[j];
			u[i] = fmin(fmax(sum, c->low[i]), c->high[i]);
		}
		cost += ilqr_stage_cost(c, x, u, path);
		if (hrpinn_step_double(c->model, x, u, NULL))
			return INFINITY;
		row += c->width;
		path += n + m;
	}
	return cost + ilqr_final_cost(c, x, path, value);
}

/* One iteration: improves the plan from @state, along the horizon + 1 points of @path. */
static int ilqr_improve(struct ilqr *c, const double *state, const double *path)
{
	size_t n = c->n, m = c->m;
	double x[n], value[n + 1][n], cost, *better = c->trial;
	int ret;

	memcpy(x, state, sizeof(x));
	ret = hrpinn_jacobian_rollout(c->jacobian, x, c->horizon, c->plan, c->rows, NULL);
	if (ret)
		return ret;
	cost = ilqr_final_cost(c, x, path + c->horizon * (n + m), value);
	for (size_t k = c->horizon; k--;) {
		const double *row = c->rows + k * c->width, *goal = path + k * (n + m);

		cost += ilqr_stage_cost(c, row, c->plan + k * m, goal);
		ilqr_step_back(c, row, c->plan + k * m, goal, value,
			       (void *)(c->gain + k * m * (n + 1)));
	}
	for (int trial = 0; trial < ILQR_TRIALS; trial++) {
		if (ilqr_try(c, state, path, ldexp(1, -trial)) <= cost * (1 + 1e-9)) {
			c->trial = c->plan;
			c->plan = better;
			break;
		}
	}
	return 0;
}

/* Drops the first @steps of the plan, which have been carried out, and repeats its last. */
static void ilqr_shift(struct ilqr *c, int steps)
{
	for (int k = 0; k < c->horizon * c->m; k++) {
		int later = k + steps * c->m;

		c->plan[k] = c->plan[later < c->horizon * c->m ? later : k - c->m * (k >= c->m)];
	}
}

/* @goal is a point near which the plant can stay. Free the result, which is NULL on failure. */
static void *ilqr_prepare(struct ilqr *c, const double *goal)
{
	const struct hrpinn_sparsity *f = hrpinn_jacobian_sparsity(c->jacobian);
	size_t n = f->states, m = f->inputs, steps = c->horizon;
	double x[n], *memory;

	c->n = (int)n;
	c->m = (int)m;
	c->width = (int)(n + f->outputs + f->entries);
	memory = calloc(steps * (m * (n + 3) + c->width) + (n + 2) * n, sizeof(double));
	if (!memory)
		return NULL;
	c->plan = memory;
	c->trial = c->plan + steps * m;
	c->gain = c->trial + steps * m;
	c->rows = c->gain + steps * m * (n + 1);
	c->terminal = c->rows + steps * c->width;
	c->period = c->terminal + (n + 1) * n;
	for (size_t i = 0; i < n; i++) {
		struct hrpinn_signal_info state;

		if (!hrpinn_signal_info(c->model, i, &state) && state.flags & HRPINN_IS_WRAPPED)
			c->period[i] = state.high - state.low;
	}
	for (size_t k = 0; k < steps * m; k++)
		c->plan[k] = fmin(fmax(goal[n + k % m], c->low[k % m]), c->high[k % m]);

	memcpy(x, goal, sizeof(x));
	if (hrpinn_jacobian_rollout(c->jacobian, x, 1, goal + n, c->rows, NULL)) {
		free(memory);
		return NULL;
	}
	for (int k = 0; k < ILQR_TERMINAL_STEPS; k++)
		ilqr_step_back(c, c->rows, NULL, NULL, (void *)c->terminal, (void *)c->gain);
	return memory;
}

#endif /* ILQR_H */
