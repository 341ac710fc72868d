// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/plant/slope.h"
#include "train/identify/simulator.h"
#include "train/optimise/erkan_aids.h"

static bool output_uses_net(const struct plant *plant)
{
	bool *uses __autofree = NEW(bool, plant->nodes);
	bool any = false;

	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *node = &plant->node[i];

		uses[i] = node->kind == EXPR_RESIDUAL ||
			  (node->kind >= EXPR_NEG && uses[node->a]) ||
			  (node->kind >= EXPR_ADD && uses[node->b]);
	}
	for (int j = 0; j < plant->outputs; j++)
		any |= uses[plant->output[j].node];
	return any;
}

static size_t tape_size(const struct cell *cell)
{
	if (cell->guide)
		return guide_tape_size(cell->guide);
	return cell->weights ? net_tape_size(cell->model->net) : 0;
}

/* Gives the space needed, and shares out @space unless it is NULL. */
static size_t lay_out(struct cell *cell, double *space)
{
	const struct plant *plant = cell->model->plant;
	size_t evaluations = cell->evaluations, blocks = 1 + cell->columns, used = 0;
	const struct {
		double **array;
		size_t size;
	} part[] = {
		{ &cell->result, blocks * MAX(plant->states, plant->outputs) },
		{ &cell->seen, evaluations * plant->features },
		{ &cell->by_weight, evaluations * cell->residuals * cell->weights },
		{ &cell->value, plant->nodes },
		{ &cell->adjoint, plant->nodes },
		{ &cell->slope, cell->states + cell->parameters + cell->residuals },
		{ &cell->by_feature, (size_t)cell->residuals * plant->features },
		{ &cell->tape, tape_size(cell) },
		{ &cell->stages, PLANT_SCRATCH_VECTORS * blocks * plant->states },
	};

	for (size_t i = 0; i < ARRAY_SIZE(part); i++) {
		if (space)
			*part[i].array = space + used;
		used += part[i].size;
	}
	return used;
}

void cell_init(struct cell *cell, const struct model *model, const struct guide *guide)
{
	const struct plant *plant = model->plant;
	bool halves = plant->integrator == INTEGRATOR_SEMI_IMPLICIT;

	*cell = (struct cell){
		.model = model,
		.guide = guide,
		.states = plant->states,
		.residuals = plant->residuals,
		.evaluations = plant->substeps *
			       (halves ? 2 : integrator_tableau(plant->integrator)->stages),
		.weights = model->net ? model->net->weights : 0,
		.output_uses_net = output_uses_net(plant),
	};
	if (guide)
		cell->weights = (size_t)guide->terms * guide->out;
	for (int i = 0; i < plant->parameters; i++)
		cell->parameter[i] =
			plant->parameter[i].trainable ? cell->states + cell->parameters++ : -1;
	cell->columns = cell->states + cell->parameters + cell->evaluations * cell->residuals;
	cell->space = lay_out(cell, NULL);
}

void cell_attach(struct cell *cell, double *space, enum cell_depth depth)
{
	lay_out(cell, space);
	cell->depth = depth;
}

static void forward(const struct cell *cell, const double *x, double *y)
{
	if (cell->guide)
		guide_forward(cell->guide, x, y, cell->tape);
	else
		net_forward(cell->model->net, x, y, cell->tape);
}

static void backward(const struct cell *cell, const double *dy, double *dx, double *dweight)
{
	if (cell->guide)
		guide_backward(cell->guide, cell->tape, dy, dx, dweight);
	else
		net_backward(cell->model->net, cell->tape, dy, dx, dweight);
}

static void differentiate_net(struct cell *cell)
{
	const struct model *model = cell->model;
	double dy[PLANT_MAX_RESIDUALS];
	int features = model->net->in;

	memset(dy, 0, cell->residuals * sizeof(double));
	for (int j = 0; j < cell->residuals; j++) {
		double *dx = cell->by_feature + (size_t)j * features, *dw = NULL;

		if (cell->depth == CELL_BY_WEIGHTS) {
			dw = cell->by_weight +
			     (cell->evaluated * cell->residuals + j) * cell->weights;
			memset(dw, 0, cell->weights * sizeof(double));
		}
		dy[j] = model->out[j].scale;
		backward(cell, dy, dx, dw);
		dy[j] = 0;
		for (int k = 0; k < features; k++)
			dx[k] /= model->in[k].scale;
	}
}

static void evaluate(struct cell *cell, const double *state, const double *input, bool with_net)
{
	const struct model *model = cell->model;
	const struct plant *plant = model->plant;

	plant_evaluate(plant, state, input, 0, plant->first_residual, cell->value);
	if (with_net && cell->residuals) {
		double *x = cell->seen + (size_t)cell->evaluated * plant->features;
		double y[PLANT_MAX_RESIDUALS];

		for (int k = 0; k < plant->features; k++)
			x[k] = (cell->value[plant->feature[k].node] - model->in[k].offset) /
			       model->in[k].scale;
		if (cell->noise)
			curriculum_perturb(&cell->rng, cell->noise, x, plant->features);
		forward(cell, x, y);
		for (int j = 0; j < cell->residuals; j++)
			cell->value[plant->residual[j].node] = model->out[j].offset +
							       model->out[j].scale * y[j];
		if (cell->depth != CELL_VALUES)
			differentiate_net(cell);
		cell->evaluated++;
	}
	plant_evaluate(plant, state, input, plant->first_residual, plant->nodes, cell->value);
}

/* Sets cell->slope to the derivatives of node @top by states, parameters and residuals. */
static void differentiate(struct cell *cell, int top)
{
	const struct plant *plant = cell->model->plant;
	int first = cell->states + cell->parameters;
	double *adjoint = cell->adjoint, *value = cell->value;

	memset(cell->slope, 0, (first + cell->residuals) * sizeof(double));
	memset(adjoint, 0, top * sizeof(double));
	adjoint[top] = 1;
	for (int i = top; i >= 0; i--) {
		const struct expr *node = &plant->node[i];
		double d = adjoint[i];

		if (d == 0)
			continue;
		if (node->kind >= EXPR_NEG) {
			double a = value[node->a], b = value[node->b];

			adjoint[node->a] += d * expr_by_first(node->kind, a, b, value[i]);
			if (node->kind >= EXPR_ADD && plant->node[node->b].kind != EXPR_CONSTANT)
				adjoint[node->b] += d * expr_by_second(node->kind, a, b, value[i]);
		} else if (node->kind == EXPR_STATE) {
			cell->slope[node->a] += d;
		} else if (node->kind == EXPR_PARAMETER && cell->parameter[node->a] >= 0) {
			cell->slope[cell->parameter[node->a]] += d;
		} else if (node->kind == EXPR_RESIDUAL) {
			cell->slope[first + node->a] += d;
			for (int k = 0; k < plant->features; k++)
				adjoint[plant->feature[k].node] +=
					d * cell->by_feature[node->a * plant->features + k];
		}
	}
}

static int active_columns(const struct cell *cell)
{
	if (cell->depth == CELL_VALUES)
		return 0;
	return cell->depth == CELL_BY_STATES ? cell->states : cell->columns;
}

/* Adds the parameters' and the latest evaluation's own effect to @result[1 + column][@stride]. */
static void add_direct(const struct cell *cell, double *result, size_t stride)
{
	int first = cell->states + cell->parameters;
	int own = first + (cell->evaluated - 1) * cell->residuals;

	if (cell->depth == CELL_BY_STATES)
		return;
	for (int c = cell->states; c < first; c++)
		result[(1 + c) * stride] += cell->slope[c];
	for (int j = 0; cell->evaluated && j < cell->residuals; j++)
		result[(1 + own + j) * stride] += cell->slope[first + j];
}

static void derivative(void *context, const double *vector, const double *input, double *rate)
{
	struct cell *cell = context;
	size_t n = cell->states, columns = active_columns(cell);

	evaluate(cell, vector, input, true);
	for (size_t i = 0; i < n; i++) {
		int node = cell->model->plant->state[i].node;

		rate[i] = cell->value[node];
		if (!columns)
			continue;
		differentiate(cell, node);
		for (size_t c = 1; c <= columns; c++) {
			double sum = 0;

			for (size_t k = 0; k < n; k++)
				sum += cell->slope[k] * vector[c * n + k];
			rate[c * n + i] = sum;
		}
		add_direct(cell, rate + i, n);
	}
}

void cell_step(struct cell *cell, const double *state, const double *input,
	       const double *next_input)
{
	size_t n = cell->states, columns = active_columns(cell);
	struct plant_system system = { derivative, cell, 1 + (int)columns, cell->stages };

	cell->size = cell->states;
	cell->evaluated = 0;
	memcpy(cell->result, state, n * sizeof(double));
	memset(cell->result + n, 0, columns * n * sizeof(double));
	for (size_t i = 0; columns && i < n; i++)
		cell->result[(1 + i) * n + i] = 1;
	plant_integrate(cell->model->plant, &system, cell->result, input, next_input);
}

void cell_output(struct cell *cell, const double *state, const double *input)
{
	const struct plant *plant = cell->model->plant;
	size_t n = plant->outputs, columns = active_columns(cell);

	cell->size = plant->outputs;
	cell->evaluated = 0;
	evaluate(cell, state, input, cell->output_uses_net);
	memset(cell->result + n, 0, columns * n * sizeof(double));
	for (size_t j = 0; j < n; j++) {
		cell->result[j] = cell->value[plant->output[j].node];
		if (!columns)
			continue;
		differentiate(cell, plant->output[j].node);
		for (int i = 0; i < cell->states; i++)
			cell->result[(1 + i) * n + j] = cell->slope[i];
		add_direct(cell, cell->result + j, n);
	}
}

void cell_backward(struct cell *cell, const double *seen, const double *dr, double *gradient)
{
	double y[PLANT_MAX_RESIDUALS];

	forward(cell, seen, y);
	for (int j = 0; j < cell->residuals; j++)
		y[j] = dr[j] * cell->model->out[j].scale;
	backward(cell, y, NULL, gradient);
}
