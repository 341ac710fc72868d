// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The linear-quadratic regulator. For integral action, each integral z of a tracked signal's error
 * is one more state:
 *
 *	[e]    [A    0] [e]   [B  ]
 *	[z] <- [h C  I] [z] + [h D] u
 */
#include <string.h>

#include "model/control/lqr.h"
#include "model/control/riccati.h"
#include "support/entry.h"

#define STEADY_TOLERANCE 1e-6

void find_what_matters(const struct regulator *regulator, struct matrix a, struct matrix c,
		       bool *matters)
{
	const struct plant *plant = regulator->plant;
	int n = plant->states;

	for (int k = 0; k < n; k++) {
		matters[k] = regulator->weight[k] > 0;
		for (int j = 0; j < c.rows; j++)
			matters[k] |= AT(c, j, k) != 0;
	}
	for (int pass = 0; pass < n; pass++)
		for (int i = 0; i < n; i++)
			for (int k = 0; matters[i] && k < n; k++)
				matters[k] |= AT(a, i, k) != 0 ||
					      (plant->state[i].quaternion &&
					       k - plant->state[k].quaternion ==
						       i - plant->state[i].quaternion);
}

static int read_options(struct regulator *regulator, const struct hrpinn_lqr_options *options)
{
	const struct plant *plant = regulator->plant;
	int ret;

	ret = select_names(plant, HRPINN_SELECT_INPUTS, options->command, &regulator->commanded);
	ret = ret   ?:
		      select_names(plant, HRPINN_SELECT_MEASURED, options->track ?: "",
				   &regulator->tracked);
	if (ret)
		return ret;
	if (!regulator->commanded.count)
		return fail(EINVAL, "there is no input to command");
	if (regulator->tracked.count > regulator->commanded.count)
		return fail(EDOM,
			    "%s cannot be tracked too: each set point needs a command of its own",
			    measurable(plant, regulator->tracked.index[regulator->commanded.count])
				    ->name);
	for (int i = 0; !ret && i < plant->states; i++) {
		regulator->weight[i] = figure_or(options->state_weight, i, 1);
		ret = check_figure("weight", plant->state[i].name, regulator->weight[i], true);
	}
	for (int j = 0; !ret && j < regulator->tracked.count; j++) {
		const struct plant_signal *signal = measurable(plant, regulator->tracked.index[j]);
		double weight = figure_or(options->integral_weight, j, 0);

		if (signal->quaternion)
			return fail(EINVAL, "%s is part of a quaternion, which cannot be tracked",
				    signal->name);
		ret = check_figure("integral's weight", signal->name, weight, true);
		if (weight > 0)
			regulator->integrated.index[regulator->integrated.count++] = j;
	}
	return ret;
}

static int read_commands(struct regulator *regulator, const struct hrpinn_lqr_options *options,
			 struct matrix r)
{
	struct hrpinn_lqr *lqr = &regulator->lqr;

	lqr->commands = regulator->commanded.count;
	lqr->u = NEW(struct hrpinn_variable, lqr->commands);
	for (int j = 0; j < r.rows; j++) {
		const struct hrpinn_variable *u = &lqr->linear->u[regulator->commanded.index[j]];

		lqr->u[j] = *u;
		regulator->low[j] = figure_or(options->low, j, -INFINITY);
		regulator->high[j] = figure_or(options->high, j, INFINITY);
		AT(r, j, j) = figure_or(options->input_weight, j, 1);
		if (check_figure("weight", u->name, AT(r, j, j), false))
			return -EINVAL;
		if (!(regulator->low[j] < regulator->high[j]) || u->value < regulator->low[j] ||
		    u->value > regulator->high[j])
			return fail(EDOM,
				    "the equilibrium needs %s = %g, but its limits are %g and %g",
				    u->name, u->value, regulator->low[j], regulator->high[j]);
	}
	return 0;
}

/* A state that is left to itself must at least not run away. */
static int check_the_rest(const struct regulator *regulator, struct matrix a, const bool *matters)
{
	int n = regulator->plant->states, slowest = 0;
	struct matrix rest = matrix_of(a.arena, n, n, NULL);

	for_each_entry(rest, i, k)
		AT(rest, i, k) = matters[i] || matters[k] ? 0 : AT(a, i, k);
	if (matrix_radius(rest, &slowest) < 1 + UNIT_TOLERANCE)
		return 0;
	return fail(EDOM, "%s is unstable, and has no weight",
		    regulator->plant->state[slowest].name);
}

static int choose_deviations(struct regulator *regulator, struct matrix a, struct matrix c)
{
	const struct hrpinn_linear *linear = regulator->lqr.linear;
	const struct plant *plant = regulator->plant;
	struct selection *kept = &regulator->kept;
	int steps, memory = regulator->integrated.count;
	bool matters[PLANT_MAX_STATES] = {};

	find_what_matters(regulator, a, c, matters);
	for (int i = 0; i < plant->states; i++)
		if (matters[i] && plant->state[i].quaternion != 1)
			kept->index[kept->count++] = i;
	if (!kept->count)
		return fail(EINVAL, "no state has a weight");
	for (int i = plant->states; i < a.rows; i++) {
		int input = past_input(linear, i, &steps);

		if (selection_place(&regulator->commanded, input) < 0)
			continue;
		if (++memory > PLANT_MAX_STATES)
			return fail(
				E2BIG,
				"with the delay of %s the regulator would have to remember more than %d values; take a longer step",
				plant->input[input].name, PLANT_MAX_STATES);
		kept->index[kept->count++] = i;
	}

	regulator->projection = matrix_of(&regulator->arena, kept->count, a.rows, NULL);
	for (int k = 0; k < kept->count; k++) {
		int i = kept->index[k], from;
		int axis = i < plant->states ? plant->state[i].quaternion - 2 : -1,
		    w = i - 1 - axis;

		AT(regulator->projection, k, i) = 1;
		for (int part = 0; axis >= 0 && part < 4; part++) {
			int sign = quaternion_tangent(part, axis, &from);

			AT(regulator->projection, k, w + part) = sign * linear->x[w + from].value;
		}
	}
	return check_the_rest(regulator, a, matters);
}

static void name_errors(struct regulator *regulator, const struct hrpinn_lqr_options *options,
			struct matrix q)
{
	struct hrpinn_lqr *lqr = &regulator->lqr;
	int n = regulator->kept.count;

	lqr->errors = q.rows;
	lqr->e = NEW(struct hrpinn_variable, q.rows);
	for (int k = 0; k < n; k++) {
		int i = regulator->kept.index[k];

		lqr->e[k] = lqr->linear->x[i];
		AT(q, k, k) = i < regulator->plant->states ? regulator->weight[i] : 0;
	}
	for (int k = n; k < q.rows; k++) {
		int j = regulator->integrated.index[k - n];

		snprintf(lqr->e[k].name, sizeof(lqr->e[k].name), "%.31s_integral",
			 lqr->linear->y[j].name);
		AT(q, k, k) = options->integral_weight[j];
	}
}

/* Solves (A - I) e + B u = 0 and C e + D u = r for each set point r. */
static int find_steady(struct regulator *regulator, struct matrix a, struct matrix b,
		       struct matrix c)
{
	struct arena *arena = &regulator->arena;
	int n = a.rows, p = c.rows;
	struct matrix system = matrix_of(arena, n + p, n + b.columns, NULL);
	struct matrix wanted = matrix_of(arena, n + p, p, NULL), got;

	matrix_place(system, 0, 0, matrix_sum(a, -1, matrix_identity(arena, n)));
	matrix_place(system, 0, n, b);
	matrix_place(system, n, 0, c);
	matrix_place(system, n, n, regulator->feedthrough);
	matrix_place(wanted, n, 0, matrix_identity(arena, p));
	regulator->steady = least_solution(system, wanted);
	got = matrix_times(system, regulator->steady);
	for (int j = 0; j < p; j++)
		if (!(fabs(AT(got, n + j, j) - 1) < STEADY_TOLERANCE))
			return fail(EDOM, "no steady command holds %s at a set point",
				    regulator->lqr.linear->y[j].name);
	return 0;
}

static int find_gain(struct regulator *regulator, struct matrix a, struct matrix b, struct matrix q,
		     struct matrix r)
{
	struct hrpinn_lqr *lqr = &regulator->lqr;
	int lost = unreachable_state(&a, &b, 1);
	struct riccati solution;

	if (lost >= 0)
		return fail(
			EDOM,
			"%s is not controllable here: no command steers it, and it does not settle by itself",
			lqr->e[lost].name);
	solution = riccati_solve(a, b, q, r);
	if (!(solution.radius < 1))
		return fail(EDOM, "no gain was found that steadies %s; give it more weight",
			    lqr->e[solution.slowest].name);
	regulator->gain = matrix_times(solution.gain, a);
	lqr->gain = regulator->gain.entry;
	lqr->decay = solution.radius;
	return 0;
}

static int design(struct regulator *regulator, const struct hrpinn_lqr_options *options)
{
	const struct hrpinn_linear *linear = regulator->lqr.linear;
	int size = (int)linear->states, inputs = (int)linear->inputs, p = (int)linear->measurements;
	struct arena *arena = &regulator->arena;
	int m = regulator->commanded.count, n, all, ret;
	struct matrix a = { arena, size, size, linear->A }, b = { arena, size, inputs, linear->B };
	struct matrix c = { arena, p, size, linear->C }, d = { arena, p, inputs, linear->D };
	struct matrix pick = matrix_of(arena, inputs, m, NULL), r = matrix_of(arena, m, m, NULL);
	struct matrix t, big_a, big_b, q;

	ret = read_commands(regulator, options, r) ?: choose_deviations(regulator, a, c);
	if (ret)
		return ret;
	for (int j = 0; j < m; j++)
		AT(pick, regulator->commanded.index[j], j) = 1;
	t = regulator->projection;
	a = matrix_times(matrix_times(t, a), matrix_transposed(t));
	b = matrix_times(matrix_times(t, b), pick);
	c = matrix_times(c, matrix_transposed(t));
	regulator->feedthrough = matrix_times(d, pick);

	n = a.rows;
	all = n + regulator->integrated.count;
	big_a = matrix_identity(arena, all);
	big_b = matrix_of(arena, all, m, NULL);
	q = matrix_of(arena, all, all, NULL);
	matrix_place(big_a, 0, 0, a);
	matrix_place(big_b, 0, 0, b);
	for (int k = n; k < all; k++) {
		int j = regulator->integrated.index[k - n];

		for (int i = 0; i < n; i++)
			AT(big_a, k, i) = linear->step * AT(c, j, i);
		for (int i = 0; i < m; i++)
			AT(big_b, k, i) = linear->step * AT(regulator->feedthrough, j, i);
	}
	name_errors(regulator, options, q);
	return find_steady(regulator, a, b, c) ?: find_gain(regulator, big_a, big_b, q, r);
}

/* Reading it back finds a name that clashes, and a size that no description may have. */
static int describe(struct regulator *regulator)
{
	struct plant *plant;

	regulator->lqr.description = regulator_text(regulator);
	plant = plant_parse(regulator->lqr.description, "the regulator's description");
	if (!plant)
		return -errno;
	plant_free(plant);
	return 0;
}

struct hrpinn_lqr *hrpinn_lqr_design(const struct hrpinn_model *model,
				     const struct hrpinn_lqr_options *options)
{
	static const struct hrpinn_lqr_options defaults;
	double state[PLANT_MAX_STATES], input[PLANT_MAX_INPUTS];
	struct regulator *regulator;
	int ret;

	LIBRARY_ENTRY(NULL);
	if (need_described_plant(model))
		return NULL;
	options = options ?: &defaults;
	regulator = NEW(struct regulator, 1);
	regulator->plant = model->model->plant;
	ret = read_options(regulator, options);
	ret = ret ?: find_equilibrium(regulator, model->model, options, state, input);
	if (!ret) {
		regulator->lqr.linear = hrpinn_linearize(model, state, input, options->track ?: "");
		ret = regulator->lqr.linear ? design(regulator, options) : -errno;
	}
	ret = ret ?: describe(regulator);
	if (!ret)
		return &regulator->lqr;
	hrpinn_lqr_free(&regulator->lqr);
	errno = -ret;
	return NULL;
}

void hrpinn_lqr_free(struct hrpinn_lqr *lqr)
{
	struct regulator *regulator = (struct regulator *)lqr;

	if (!regulator)
		return;
	hrpinn_linear_free(lqr->linear);
	free(lqr->description);
	free(lqr->u);
	free(lqr->e);
	arena_release(&regulator->arena);
	free(regulator);
}
