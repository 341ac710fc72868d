// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Forward-mode differentiation through the equations, the network and the integrator.
 * Differences would turn the jump of dry friction at rest into an enormous slope.
 */
#include <string.h>

#include "model/linear.h"
#include "model/plant/slope.h"

_Static_assert(PLANT_MAX_INPUTS <= LINEAR_MAX, "a matrix holds the inputs");

/* Direction k moves state k or, past the states, an input. */
struct differentiator {
	const struct model *model;
	size_t directions;
	double *value, *tangent; /* of each node */
	double *tape;
	double by_feature[PLANT_MAX_RESIDUALS][PLANT_MAX_FEATURES];
};

static void evaluate_network(struct differentiator *diff)
{
	double x[PLANT_MAX_FEATURES], y[PLANT_MAX_RESIDUALS];
	const struct model *model = diff->model;
	const struct plant *plant = model->plant;

	for (int k = 0; k < plant->features; k++)
		x[k] = diff->value[plant->feature[k].node];
	model_network(model, x, y, diff->tape);
	for (int j = 0; j < plant->residuals; j++) {
		double dy[PLANT_MAX_RESIDUALS] = {};

		diff->value[plant->residual[j].node] = y[j];
		dy[j] = model->out[j].scale;
		net_backward(model->net, diff->tape, dy, diff->by_feature[j], NULL);
		for (int k = 0; k < plant->features; k++)
			diff->by_feature[j][k] /= model->in[k].scale;
	}
}

static void evaluate(struct differentiator *diff, const double *state, const double *input)
{
	const struct plant *plant = diff->model->plant;

	plant_evaluate(plant, state, input, 0, plant->first_residual, diff->value);
	if (diff->model->net)
		evaluate_network(diff);
	plant_evaluate(plant, state, input, plant->first_residual, plant->nodes, diff->value);
}

/* Training takes the slope there as flat, which would make a wrong matrix. */
static bool is_root_of_zero(const struct expr *node, const double *value)
{
	return (node->kind == EXPR_SQRT || (node->kind == EXPR_POW && value[node->b] < 1)) &&
	       value[node->a] == 0;
}

static double tangent_of(const struct differentiator *diff, int i, const double *moved,
			 size_t direction)
{
	const struct plant *plant = diff->model->plant;
	const double *value = diff->value, *tangent = diff->tangent;
	const struct expr *node = &plant->node[i];
	double sum = 0;

	if (node->kind == EXPR_STATE)
		return moved[node->a];
	if (node->kind == EXPR_INPUT)
		return direction == (size_t)plant->states + node->a;
	for (int k = 0; node->kind == EXPR_RESIDUAL && k < plant->features; k++)
		sum += diff->by_feature[node->a][k] * tangent[plant->feature[k].node];
	if (is_root_of_zero(node, value) && tangent[node->a] != 0)
		return INFINITY;
	if (node->kind >= EXPR_NEG && tangent[node->a] != 0)
		sum += tangent[node->a] *
		       expr_by_first(node->kind, value[node->a], value[node->b], value[i]);
	if (node->kind >= EXPR_ADD && tangent[node->b] != 0)
		sum += tangent[node->b] *
		       expr_by_second(node->kind, value[node->a], value[node->b], value[i]);
	return sum;
}

/* @vector and @result are blocks: values, then a tangent for each direction. */
static void differentiate(struct differentiator *diff, const double *vector, const double *input,
			  const struct plant_signal *signal, size_t count, double *result)
{
	const struct plant *plant = diff->model->plant;

	evaluate(diff, vector, input);
	for (size_t j = 0; j < count; j++)
		result[j] = diff->value[signal[j].node];
	for (size_t k = 0; k < diff->directions; k++) {
		for (int i = 0; i < plant->nodes; i++)
			diff->tangent[i] = tangent_of(diff, i, vector + (1 + k) * plant->states, k);
		for (size_t j = 0; j < count; j++)
			result[(1 + k) * count + j] = diff->tangent[signal[j].node];
	}
}

static void rates(void *context, const double *vector, const double *input, double *rate)
{
	struct differentiator *diff = context;
	const struct plant *plant = diff->model->plant;

	differentiate(diff, vector, input, plant->state, plant->states, rate);
}

/* Adds a row to both matrices, from a value and its tangents, @stride apart. */
static int add_row(const struct plant *plant, const char *name, const double *value, size_t stride,
		   struct matrix *by_state, struct matrix *by_input)
{
	int row = by_state->rows++;

	by_state->columns = plant->states;
	by_input->columns = plant->inputs;
	by_input->rows++;
	for (int k = 0; k < plant->states + plant->inputs; k++) {
		double slope = value[(1 + k) * stride] + 0.0; /* no negative zero */

		if (!isfinite(*value) || !isfinite(slope))
			return fail(
				EDOM,
				"the equation of %s has no finite slope here; choose another state",
				name);
		if (k < plant->states)
			by_state->at[row][k] = slope;
		else
			by_input->at[row][k - plant->states] = slope;
	}
	return 0;
}

int linearize(const struct model *model, const double *state, const double *input,
	      const unsigned int *columns, int count, struct linear *linear)
{
	const struct plant *plant = model->plant;
	size_t n = plant->states, blocks = 1 + n + plant->inputs;
	double *nodes __autofree = NEW(double, 2 * (size_t)plant->nodes);
	double *tape __autofree = model->net ? NEW(double, net_tape_size(model->net)) : NULL;
	double *point __autofree = NEW(double, (3 + PLANT_SCRATCH_VECTORS) * blocks * n);
	double *output __autofree = NEW(double, blocks * plant->outputs);
	double *rate = point + blocks * n, *next = rate + blocks * n;
	struct differentiator diff = { model, blocks - 1, nodes, nodes + plant->nodes, tape, {} };
	const struct plant_system system = { rates, &diff, (int)blocks, next + blocks * n };
	int ret = 0;

	memcpy(point, state, n * sizeof(*point));
	for (size_t i = 0; i < n; i++)
		point[(1 + i) * n + i] = 1;
	rates(&diff, point, input, rate);
	differentiate(&diff, point, input, plant->output, plant->outputs, output);
	memcpy(next, point, blocks * n * sizeof(*next));
	plant_integrate(plant, &system, next, input, NULL);

	*linear = (struct linear){};
	memcpy(linear->rate, rate, n * sizeof(*rate));
	for (size_t i = 0; i < n && !ret; i++)
		ret = add_row(plant, plant->state[i].name, rate + i, n, &linear->rate_a,
			      &linear->rate_b);
	for (size_t i = 0; i < n && !ret; i++)
		ret = add_row(plant, plant->state[i].name, next + i, n, &linear->a, &linear->b);
	for (int j = 0; j < count && !ret; j++) {
		size_t i = columns[j];

		if (i < n)
			ret = add_row(plant, plant->state[i].name, point + i, n, &linear->c,
				      &linear->d);
		else
			ret = add_row(plant, plant->output[i - n].name, output + i - n,
				      plant->outputs, &linear->c, &linear->d);
	}
	return ret;
}
