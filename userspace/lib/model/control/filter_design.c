// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks a filter's options, and works out which errors it has and whether its sensors show them. */
#include <string.h>

#include "model/control/filter.h"
#include "model/control/linear.h"
#include "model/control/riccati.h"

#define DEFAULT_PROCESS_NOISE 0.1 /* of the least noise */
#define DEFAULT_PARAMETER_SD 0.5 /* of its value */
#define UNKNOWN_START 1e9 /* times the noise */
#define DEFAULT_THRESHOLD 3
#define DEFAULT_DIVERGENCE 100
#define DEFAULT_PERSISTENCE 10
#define MAX_ITERATIONS 16
#define POINTS 24 /* at which the sensors are tried */

static int list_states(struct filter_design *design, const struct plant *plant)
{
	design->states = plant->states + design->estimated.count;
	if (design->states > FILTER_MAX_STATES)
		return fail(E2BIG, "the filter would have %d states; expected at most %d",
			    design->states, FILTER_MAX_STATES);
	memcpy(design->state, plant->state, plant->states * sizeof(*plant->state));
	for (int k = 0; k < design->estimated.count; k++) {
		const struct plant_parameter *parameter =
			&plant->parameter[design->estimated.index[k]];
		struct plant_signal *state = &design->state[plant->states + k];

		if (parameter->in_table)
			return fail(EINVAL, "%s is a value of a table, which only training can fit",
				    parameter->name);
		memcpy(state->name, parameter->name, sizeof(state->name));
		state->low = parameter->low;
		state->high = parameter->high;
		state->has_start = true;
		if (isfinite(parameter->low) || isfinite(parameter->high))
			state->limit = LIMIT_BOUNDS;
	}
	return 0;
}

static int read_sensors(struct filter_design *design, const struct plant *plant,
			const double *noise)
{
	const struct selection *measured = &design->measured;

	if (!measured->count)
		return fail(EINVAL, "nothing is measured; expected a state or an output");
	for (int j = 0; j < measured->count; j++) {
		int i = measured->index[j];
		const struct plant_signal *signal = measurable(plant, i);

		for (int k = 0; signal->quaternion && k < 4; k++)
			if (selection_place(measured, i - signal->quaternion + 1 + k) < 0)
				return fail(EINVAL,
					    "%s is part of a quaternion; measure all four or none",
					    signal->name);
		design->noise[j] = figure_or(noise, j, is_scalar_part(signal) ? 1 : NAN);
		if (check_figure("noise", signal->name, design->noise[j], false))
			return -EINVAL;
	}
	return 0;
}

static bool has_scale(const struct plant_signal *state)
{
	return state->quaternion ||
	       (state->limit != LIMIT_NONE && isfinite(state->high - state->low));
}

/* A state that has a sensor, and of which nothing else is known, starts at its first sample. */
static double default_start_sd(const struct filter_design *design, int i)
{
	const struct plant_signal *state = &design->state[i];
	int sensor = selection_place(&design->measured, i);

	if (has_scale(state))
		return state->quaternion ? 0.5 : (state->high - state->low) / sqrt(12);
	if (sensor < 0 || state->has_start || !isnan(design->start[i]))
		return 1;
	return fmax(1, UNKNOWN_START * design->noise[sensor]);
}

static int read_states(struct filter_design *design, const struct plant *plant,
		       const struct hrpinn_filter_options *options)
{
	double least = INFINITY;

	for (int j = 0; j < design->measured.count; j++)
		least = fmin(least, design->noise[j]);
	for (int i = 0; i < design->states; i++) {
		const struct plant_signal *state = &design->state[i];
		double sd = 0, disturbance = 0;

		design->start[i] = figure_or(options->start, i, NAN);
		if (i >= plant->states) {
			int k = design->estimated.index[i - plant->states];
			double value = figure_or(options->start, i, plant->parameter[k].value);

			if (!(value >= state->low && value <= state->high && isfinite(value)))
				return fail(EDOM, "%s is %g; expected a finite number in [%g, %g]",
					    state->name, value, state->low, state->high);
			design->start[i] = value;
			sd = value == 0 ? 1 : DEFAULT_PARAMETER_SD * fabs(value);
		} else if (!state->discrete) {
			sd = options->start_sd ? 0 : default_start_sd(design, i);
			disturbance = options->process_noise ? 0 : DEFAULT_PROCESS_NOISE * least;
		}
		design->start_sd[i] = figure_or(options->start_sd, i, sd);
		design->process_noise[i] = figure_or(options->process_noise, i, disturbance);
		if (check_figure("starting deviation", state->name, design->start_sd[i], true) ||
		    check_figure("process noise", state->name, design->process_noise[i], true))
			return -EINVAL;
	}
	return 0;
}

/* A state is known exactly if it starts so, and no noise reaches it: a clock, for one. */
static void list_errors(struct filter_design *design, const struct plant *plant)
{
	bool uncertain[FILTER_MAX_STATES] = {}, grew = true;
	int x[FILTER_MAX_STATES], next[PLANT_MAX_STATES], n = plant->states;
	struct plant_binding binding;
	bool *varies __autofree = NULL;
	struct part *part;
	ASSEMBLY(trial);

	assembly_init(&trial, plant->step);
	part = assembly_part(&trial, design->model->model);
	part_keep_tunables(&trial, part, NULL);
	for (int i = 0; i < design->states; i++) {
		x[i] = graph_leaf(&trial.graph, EXPR_STATE, i);
		uncertain[i] = design->start_sd[i] > 0 || design->process_noise[i] > 0;
		if (i >= n)
			part->parameter[design->estimated.index[i - n]] = x[i];
	}
	binding = part_binding(&trial, part, x, NULL);
	plant_emit_step(&binding, next);
	varies = NEW(bool, trial.graph.nodes);
	while (grew) {
		grew = false;
		for (int v = 0; v < trial.graph.nodes; v++) {
			const struct expr *node = &trial.graph.node[v];

			varies[v] = node->kind == EXPR_STATE && uncertain[node->a];
			for (int k = 0; k < expr_operands(node->kind); k++)
				varies[v] |= varies[node->operand[k]];
		}
		for (int i = 0; i < n; i++) {
			grew |= varies[next[i]] && !uncertain[i];
			uncertain[i] |= varies[next[i]];
		}
	}
	for (int i = 0; i < design->states; i++)
		if (uncertain[i] && !is_scalar_part(&design->state[i]))
			design->error_state[design->errors++] = i;
}

/* The first point is the start. The others are ever further from it, and have ever larger inputs. */
static void choose_point(const struct plant *plant, const double *start, int point, struct rng *rng,
			 double *state, double *input)
{
	double reach = point ? pow(10, point / 4.0 - 2) : 0;

	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *signal = &plant->state[i];
		double low = start[i] - reach, high = start[i] + reach;

		if (signal->limit == LIMIT_BOUNDS) {
			low = fmax(low, signal->low);
			high = fmin(high, signal->high);
		}
		state[i] = rng_uniform(rng, low, high);
	}
	for (int i = 0; i < plant->inputs; i++)
		input[i] = rng_uniform(rng, -reach, reach);
}

/* The model without its bounds, which hide a state's past, and with the estimated parameters. */
static struct model *probed_model(const struct filter_design *design)
{
	struct model *model = model_copy(design->model->model);
	struct plant *plant = model->plant;

	for (int i = 0; i < plant->states; i++)
		plant->state[i].limit = LIMIT_NONE;
	for (int k = 0; k < plant->parameters; k++) {
		int place = selection_place(&design->estimated, k);

		plant->parameter[k].trainable = place >= 0;
		if (place >= 0)
			plant->parameter[k].value = design->start[plant->states + place];
	}
	return model;
}

/* The column of the evaluator's Jacobians that belongs to the filter's state @i. */
static int column_of(const struct filter_design *design, int i)
{
	const struct selection *estimated = &design->estimated;
	int n = design->states - estimated->count, column = n;

	if (i < n)
		return i;
	for (int k = 0; k < estimated->count; k++)
		column += estimated->index[k] < estimated->index[i - n];
	return column;
}

/*
 * How a sensor's first samples are shared out among the states that it mixes rests on their starting
 * deviations alone. A default that knows no units would share them wrongly, and be sure of it.
 */
static int check_mixtures(const struct filter_design *design, struct matrix c)
{
	const struct plant *plant = design->model->model->plant;

	for (int j = 0; j < c.rows; j++) {
		int mixed = 0, unknown = -1;

		for (int i = 0; i < plant->states; i++) {
			const struct plant_signal *state = &design->state[i];

			if (AT(c, j, i) == 0 || state->discrete ||
			    selection_place(&design->measured, i) >= 0)
				continue;
			mixed++;
			if (!has_scale(state))
				unknown = i;
		}
		if (mixed > 1 && unknown >= 0)
			return fail(
				EINVAL,
				"the starting deviations of the states (state-sd) must be given, since %s mixes %s with others",
				measurable(plant, design->measured.index[j])->name,
				design->state[unknown].name);
	}
	return 0;
}

/* @tested lists the states that have to be seen. Adds the sizes of C's entries to @mixtures. */
static int find_unseen(const struct filter_design *design, struct probe *probe, const double *start,
		       const struct selection *tested, struct matrix mixtures)
{
	double state[PLANT_MAX_STATES], next[PLANT_MAX_STATES], input[PLANT_MAX_INPUTS];
	const struct plant *plant = design->model->model->plant;
	struct matrix at[POINTS], ct[POINTS];
	double value[FILTER_MAX_SENSORS];
	struct rng rng = rng_seed(1, 0);
	int points = 0, unseen;
	ARENA(arena);

	for (int point = 0; point < POINTS; point++) {
		struct matrix a, c;

		choose_point(plant, start, point, &rng, state, input);
		a = probe_at(probe, &arena, EVALUATE_STEP, state, input, next);
		c = probe_measured(probe, &arena, &design->measured, state, input, value);
		if (!isfinite(matrix_size(a)) || !isfinite(matrix_size(c)))
			continue;
		for_each_entry(mixtures, j, i)
			AT(mixtures, j, i) += fabs(AT(c, j, i));
		at[points] = matrix_identity(&arena, tested->count);
		ct[points] = matrix_of(&arena, tested->count, c.rows, NULL);
		for_each_entry(at[points], k, i)
			if (tested->index[i] < plant->states)
				AT(at[points], k, i) = AT(a, tested->index[i],
							  column_of(design, tested->index[k]));
		for_each_entry(ct[points], k, j)
			AT(ct[points], k, j) = AT(c, j, column_of(design, tested->index[k]));
		points++;
	}
	unseen = points && tested->count ? unreachable_state(at, ct, points) : -1;
	return unseen < 0 ? -1 : tested->index[unseen];
}

static int check_observable(const struct filter_design *design, const double *start,
			    const struct hrpinn_filter_options *options)
{
	struct model *model = probed_model(design);
	struct selection drifting, tested = {};
	struct probe probe = {};
	int unseen = -1, ret;
	struct matrix mixtures;
	ARENA(arena);

	mixtures = matrix_of(&arena, design->measured.count, model->plant->states, NULL);
	ret = select_names(model->plant, HRPINN_SELECT_MEASURED, options->dead_reckon ?: "",
			   &drifting);
	for (int k = 0; !ret && k < design->errors; k++) {
		int i = design->error_state[k];

		if (i < model->plant->states && selection_place(&drifting, i) >= 0)
			continue;
		if (design->state[i].quaternion == 2)
			tested.index[tested.count++] = i - 1;
		tested.index[tested.count++] = i;
	}
	ret = ret ?: probe_init(&probe, model, BY_STATES | BY_PARAMETERS);
	if (!ret)
		unseen = find_unseen(design, &probe, start, &tested, mixtures);
	probe_release(&probe);
	model_free(model);
	if (unseen < 0)
		return ret || options->start_sd ? ret : check_mixtures(design, mixtures);
	return fail(
		EDOM,
		"%s is not observable: the measurements do not determine it, and its error does not decay. Measure something that shows it, or %s",
		design->state[unseen].name,
		unseen < design->states - design->estimated.count ? "name it as dead-reckoned" :
								    "estimate fewer parameters");
}

static int read_levels(struct filter_design *design, const struct hrpinn_filter_options *options)
{
	design->gate = options->gate;
	design->threshold = options->threshold ?: DEFAULT_THRESHOLD;
	design->divergence = options->divergence ?: DEFAULT_DIVERGENCE;
	design->persistence = options->persistence ?: DEFAULT_PERSISTENCE;
	design->iterations = (int)MAX(options->iterations, 1);
	if (options->iterations > MAX_ITERATIONS)
		return fail(EINVAL, "found %u iterations; expected at most %d", options->iterations,
			    MAX_ITERATIONS);
	design->covariance = options->covariance;
	if (check_figure("gate", "the filter", design->gate, true) ||
	    check_figure("threshold", "the alarm", design->threshold, false))
		return -EINVAL;
	return check_figure("level", "divergence", design->divergence, false);
}

int filter_design(struct filter_design *design, const struct hrpinn_model *model,
		  const struct hrpinn_filter_options *options)
{
	const struct plant *plant = model->model->plant;
	double start[PLANT_MAX_STATES], input[PLANT_MAX_INPUTS];
	int ret = need_described_plant(model);

	*design = (struct filter_design){ .model = model };
	ret = ret   ?:
		      select_names(plant, HRPINN_SELECT_MEASURED, options->measure,
				   &design->measured);
	ret = ret   ?:
		      select_names(plant, HRPINN_SELECT_PARAMETERS, options->estimate,
				   &design->estimated);
	ret = ret ?: list_states(design, plant);
	ret = ret ?: read_sensors(design, plant, options->noise);
	ret = ret ?: read_states(design, plant, options);
	ret = ret ?: read_levels(design, options);
	ret = ret ?: complete_point(plant, options->start, NULL, start, input);
	if (ret)
		return ret;
	for (int i = 0; i < plant->states; i++)
		if (!isnan(design->start[i]) || design->state[i].limit == LIMIT_BOUNDS ||
		    design->state[i].quaternion)
			design->start[i] = start[i];
	list_errors(design, plant);
	return check_observable(design, start, options);
}
