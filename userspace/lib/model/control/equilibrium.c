// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Trimming: Newton's method on F(x, u) = x, over the states and commands that were not given. */
#include <float.h>
#include <string.h>

#include "model/control/lqr.h"

#define MAX_POINT (PLANT_MAX_STATES + PLANT_MAX_INPUTS)
#define ITERATIONS 100
#define HALVINGS 30
#define DAMPING 1e-13 /* beside rows of unit length */
#define REFINEMENTS 3
#define TOLERANCE 1e-3 /* of the terms of an equation, so that 3.14 will do for pi */
#define NEGLIGIBLE 1e-13

struct trim {
	const struct regulator *regulator;
	struct probe probe;
	bool open[MAX_POINT], matters[PLANT_MAX_STATES];
	double point[MAX_POINT]; /* the states, then the inputs */
};

static double row_length(struct matrix a, int i)
{
	double sum = 0;

	for (int k = 0; k < a.columns; k++)
		sum += AT(a, i, k) * AT(a, i, k);
	return sqrt(sum);
}

/* Iterated Tikhonov regularisation, so that rows may repeat each other. */
struct matrix least_solution(struct matrix a, struct matrix b)
{
	struct matrix scale = matrix_identity(a.arena, a.rows), at, normal;
	struct matrix x = matrix_of(a.arena, a.columns, b.columns, NULL);

	for (int i = 0; i < a.rows; i++)
		AT(scale, i, i) = row_length(a, i) > 0 ? 1 / row_length(a, i) : 0;
	a = matrix_times(scale, a);
	b = matrix_times(scale, b);
	at = matrix_transposed(a);
	normal = matrix_sum(matrix_times(a, at), DAMPING, matrix_identity(a.arena, a.rows));
	for (int pass = 0; pass < REFINEMENTS; pass++) {
		struct matrix left = matrix_sum(b, -1, matrix_times(a, x));

		x = matrix_sum(x, 1, matrix_times(at, matrix_solution(normal, left)));
	}
	return x;
}

/* Sets @drift to F(x, u) - x at @point, and gives its Jacobian. */
static struct matrix drift_at(struct trim *trim, struct arena *arena, const double *point,
			      double *drift)
{
	const struct plant *plant = trim->regulator->plant;
	int n = plant->states, column = n + plant->inputs;
	struct matrix all = probe_at(&trim->probe, arena, EVALUATE_STEP, point, point + n, drift);
	struct matrix jacobian = matrix_of(arena, n, column, NULL);

	for_each_entry(jacobian, i, k)
		AT(jacobian, i, k) = AT(all, i, k) - (i == k);
	for (int k = 0; k < plant->inputs; k++)
		for (int past = plant_history(plant, k); past--; column++)
			for (int i = 0; i < n; i++)
				AT(jacobian, i, n + k) += AT(all, i, column);
	for (int i = 0; i < n; i++)
		drift[i] = plant_difference(&plant->state[i], drift[i], point[i]);
	return jacobian;
}

/* Each drift is divided by the length of its row of @jacobian, which takes its units away. */
static double distance(const struct trim *trim, struct matrix jacobian, const double *drift)
{
	double sum = 0;

	for (int i = 0; i < jacobian.rows; i++)
		if (trim->matters[i] && row_length(jacobian, i) != 0)
			sum += pow(drift[i] / row_length(jacobian, i), 2);
	return sum;
}

/* Sets @drift and trim->matters for the present point. */
static struct matrix survey(struct trim *trim, struct arena *arena, double *drift)
{
	const struct regulator *regulator = trim->regulator;
	struct matrix jacobian = drift_at(trim, arena, trim->point, drift);
	double value[LQR_MAX_TRACKED];

	find_what_matters(regulator, jacobian,
			  probe_measured(&trim->probe, arena, &regulator->tracked, trim->point,
					 trim->point + regulator->plant->states, value),
			  trim->matters);
	return jacobian;
}

static bool improve(struct trim *trim)
{
	const struct plant *plant = trim->regulator->plant;
	double drift[PLANT_MAX_STATES], trial[MAX_POINT], before;
	struct matrix jacobian, open, move;
	ARENA(arena);

	jacobian = survey(trim, &arena, drift);
	before = distance(trim, jacobian, drift);
	open = matrix_of(&arena, jacobian.rows, jacobian.columns, NULL);
	for_each_entry(open, i, k)
		AT(open, i, k) = trim->matters[i] && trim->open[k] ? AT(jacobian, i, k) : 0;
	move = least_solution(open, matrix_of(&arena, jacobian.rows, 1, drift));

	for (int halvings = 0; halvings < HALVINGS; halvings++) {
		for (int k = 0; k < jacobian.columns; k++) {
			trial[k] = trim->point[k] - ldexp(AT(move, k, 0), -halvings);
			if (k < plant->states && plant->state[k].limit == LIMIT_BOUNDS)
				trial[k] = fmin(fmax(trial[k], plant->state[k].low),
						plant->state[k].high);
		}
		drift_at(trim, &arena, trial, drift);
		if (distance(trim, jacobian, drift) < before) {
			memcpy(trim->point, trial, jacobian.columns * sizeof(*trial));
			return true;
		}
	}
	return false;
}

/* The state that is furthest from standing still, or -1 if all do. */
static int moving_state(struct trim *trim)
{
	double drift[PLANT_MAX_STATES], worst = 1;
	struct matrix jacobian;
	int found = -1;
	ARENA(arena);

	jacobian = survey(trim, &arena, drift);
	for (int i = 0; i < jacobian.rows; i++) {
		double allowed = NEGLIGIBLE;

		for (int k = 0; k < jacobian.columns; k++)
			allowed += TOLERANCE * fabs(AT(jacobian, i, k) * trim->point[k]);
		if (trim->matters[i] && !(fabs(drift[i]) <= worst * allowed)) {
			worst = fabs(drift[i]) / allowed;
			found = i;
		}
	}
	return found;
}

/* On a bound a state has no derivative, so the search starts a little inside. */
static void leave_bounds(struct trim *trim)
{
	const struct plant *plant = trim->regulator->plant;

	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *state = &plant->state[i];
		double margin = fmin(1, (state->high - state->low) / 10);

		if (trim->open[i] && state->limit == LIMIT_BOUNDS)
			trim->point[i] = fmin(fmax(trim->point[i], state->low + margin),
					      state->high - margin);
	}
}

int find_equilibrium(const struct regulator *regulator, const struct model *model,
		     const struct hrpinn_lqr_options *options, double *state, double *input)
{
	const struct plant *plant = regulator->plant;
	struct trim trim = { .regulator = regulator };
	int n = plant->states, moving, ret;

	ret = complete_point(plant, options->state, options->inputs, trim.point, trim.point + n);
	ret = ret ?: probe_init(&trim.probe, model, BY_STATES | BY_INPUTS | BY_HISTORY);
	if (ret)
		return ret;
	for (int i = 0; i < n; i++)
		trim.open[i] = isnan(figure_or(options->state, i, NAN)) &&
			       !plant->state[i].quaternion;
	for (int k = 0; k < plant->inputs; k++)
		trim.open[n + k] = isnan(figure_or(options->inputs, k, NAN)) &&
				   selection_place(&regulator->commanded, k) >= 0;
	if (moving_state(&trim) >= 0)
		leave_bounds(&trim);
	for (int k = 0; k < ITERATIONS && improve(&trim); k++)
		;
	for (int k = 0; k < n + plant->inputs; k++)
		if (trim.open[k] && fabs(trim.point[k]) < DBL_EPSILON)
			trim.point[k] = 0;
	moving = moving_state(&trim);
	probe_release(&trim.probe);
	if (moving >= 0)
		return fail(
			EDOM,
			"no equilibrium was found here: %s keeps changing. Give other values, or leave out those that are to be found",
			plant->state[moving].name);
	memcpy(state, trim.point, n * sizeof(*state));
	memcpy(input, trim.point + n, plant->inputs * sizeof(*input));
	return 0;
}
