// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/simulator.h"
#include "train/optimise/erkan_aids.h"

/* Beyond this a derivative describes chaos, and its square would soon overflow. */
#define MAX_SENSITIVITY 1e30
#define BLAS_WIDTH 32 /* below it a call costs more than a loop */

static size_t tape_size(const struct simulator *simulator)
{
	if (!simulator->weights)
		return 0;
	return simulator->surrogate ? surrogate_tape_size(simulator->surrogate) :
				      net_tape_size(simulator->model->net);
}

/* Gives the doubles needed beside the evaluation's, and shares out @space unless it is NULL. */
static size_t lay_out(const struct simulator *simulator, struct propagator *p, double *space)
{
	const struct evaluator *evaluator = simulator->evaluator;
	size_t n = simulator->states, width = n + simulator->unknowns;
	size_t partials = 0, calls = 0, used = 0;

	for (int f = 0; f < EVALUATOR_FUNCTIONS; f++) {
		partials = MAX(partials, (size_t)evaluator->rows[f] * evaluator->columns[f]);
		calls = MAX(calls, (size_t)evaluator->calls[f]);
	}

	const struct {
		double **array;
		size_t size;
	} part[] = {
		{ &p->jacobian, partials },
		{ &p->seen, calls * simulator->model->plant->features },
		{ &p->row, width },
		{ &p->sensitivity, n * width },
		{ &p->spare, n * width },
		{ &p->by_weight, calls * simulator->residuals * simulator->weights },
		{ &p->tape, tape_size(simulator) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(part); i++) {
		if (space)
			*part[i].array = space + used;
		used += part[i].size;
	}
	return used;
}

static void describe_channels(struct simulator *simulator)
{
	const struct plant *plant = simulator->model->plant;
	const struct dataset *data = simulator->data;

	for (int c = 0; c < data->channels; c++) {
		int state = plant_signal_state(plant, data->signal[c]);

		simulator->state[c] = state;
		simulator->deviation[c] = dataset_deviation(data, c) ?: 1;
		simulator->gain[c] = 1 / simulator->deviation[c];
		simulator->needs_outputs |= state < 0;
		if (state < 0)
			continue;
		simulator->wraps[c] = plant->state[state].limit == LIMIT_WRAP;
		simulator->measured |= 1ULL << state;
	}
	simulator->all_measured = __builtin_popcountll(simulator->measured) == plant->states;
	for (int i = 0; i < plant->states; i++)
		simulator->has_quaternions |= plant->state[i].quaternion;
	for (size_t k = 0; k < data->trajectories; k++)
		simulator->has_late |= !!data->trajectory[k].late;
}

void simulator_init(struct simulator *simulator, const struct model *model,
		    const struct surrogate *surrogate, const struct dataset *data,
		    struct watch *watch)
{
	size_t weights = surrogate ? surrogate->weights : model->net ? model->net->weights : 0;
	unsigned int by = BY_STATES | BY_PARAMETERS | (weights ? BY_RESIDUALS : 0);

	*simulator = (struct simulator){
		.model = model,
		.surrogate = surrogate,
		.data = data,
		.watch = watch,
		.states = model->plant->states,
		.channels = data->channels,
		.residuals = weights ? model->plant->residuals : 0,
		.weights = weights,
	};
	describe_channels(simulator);
	simulator->evaluator = evaluator_create(model, by | (simulator->has_late ? WITH_PARTS : 0));
	simulator->parameters = simulator->evaluator->parameters;
	simulator->unknowns = weights + simulator->parameters;
	simulator->space = simulator->evaluator->space +
			   lay_out(simulator, &(struct propagator){}, NULL);
}

void simulator_release(struct simulator *simulator)
{
	evaluator_free(simulator->evaluator);
}

static void forward(const struct propagator *p, const double *x, double *y)
{
	if (p->simulator->surrogate)
		surrogate_forward(p->simulator->surrogate, x, y, p->tape);
	else
		net_forward(p->simulator->model->net, x, y, p->tape);
}

static void backward(const struct propagator *p, const double *dy, double *dx, double *dweight)
{
	if (p->simulator->surrogate)
		surrogate_backward(p->simulator->surrogate, p->tape, dy, dx, dweight);
	else
		net_backward(p->simulator->model->net, p->tape, dy, dx, dweight);
}

static void call_network(void *context, int call, const double *feature, double *residual,
			 double *jacobian)
{
	struct propagator *p = context;
	const struct simulator *simulator = p->simulator;
	const struct model *model = simulator->model;
	size_t in = model->plant->features, out = simulator->residuals;
	double *x = p->seen + call * in, dy[PLANT_MAX_RESIDUALS];

	for (size_t k = 0; k < in; k++)
		x[k] = port_normalize(&model->in[k], feature[k]);
	curriculum_perturb(&p->rng, simulator->noise, x, in);
	forward(p, x, residual);
	for (size_t j = 0; j < out; j++) {
		residual[j] = port_restore(&model->out[j], residual[j]);
		dy[j] = 0;
	}
	for (size_t j = 0; jacobian && j < out; j++, jacobian += in) {
		double *dw = NULL;

		if (p->depth == PROPAGATE_BY_ALL) {
			dw = p->by_weight + (call * out + j) * simulator->weights;
			memset(dw, 0, simulator->weights * sizeof(double));
		}
		dy[j] = model->out[j].scale;
		backward(p, dy, jacobian, dw);
		dy[j] = 0;
		for (size_t k = 0; k < in; k++)
			jacobian[k] /= model->in[k].scale;
	}
}

static void call_nothing(void *context, int call, const double *feature, double *residual,
			 double *jacobian)
{
	const struct plant *plant = ((struct propagator *)context)->simulator->model->plant;

	(void)call;
	(void)feature;
	memset(residual, 0, plant->residuals * sizeof(double));
	if (jacobian)
		memset(jacobian, 0, sizeof(double) * plant->residuals * plant->features);
}

void propagator_init(struct propagator *p, const struct simulator *simulator,
		     enum propagation depth, const double *state, uint64_t seed, double *space)
{
	size_t n = simulator->states;

	p->simulator = simulator;
	p->depth = depth;
	p->rng = rng_seed(seed, 0);
	evaluation_init(&p->evaluation, simulator->evaluator, space);
	p->evaluation.network = simulator->weights ? call_network : call_nothing;
	p->evaluation.context = p;
	lay_out(simulator, p, space + simulator->evaluator->space);
	memcpy(p->state, state, n * sizeof(double));
	p->width = depth == PROPAGATE_BY_START ? n : 0;
	if (depth == PROPAGATE_BY_ALL)
		p->width = n + simulator->unknowns;
	memset(p->sensitivity, 0, n * p->width * sizeof(double));
	for (size_t i = 0; p->width && i < n; i++)
		p->sensitivity[i * p->width + i] = 1;
}

void propagator_evaluate(struct propagator *p, enum evaluator_function function,
			 const double *state, const double *input, const double *next_input,
			 double *value)
{
	p->function = function;
	evaluate(&p->evaluation, function, state, input, next_input, value,
		 p->depth == PROPAGATE_VALUES ? NULL : p->jacobian);
}

/* Adds to @y[width] the @count rows of @x, times every @stride-th of @a. */
static inline void add_rows(double *restrict y, const double *a, size_t stride,
			    const double *restrict x, size_t count, size_t width)
{
	for (size_t k = 0; k < count; k++, x += width) {
		double factor = a[k * stride];

		if (factor == 0)
			continue;
		if (width >= BLAS_WIDTH)
			cblas_daxpy((int)width, factor, x, 1, y, 1);
		else
			for (size_t i = 0; i < width; i++)
				y[i] += factor * x[i];
	}
}

void propagator_chain(const struct propagator *p, int i, const double *s, double *row)
{
	const struct simulator *simulator = p->simulator;
	const struct evaluator *evaluator = simulator->evaluator;
	size_t n = simulator->states, rows = evaluator->rows[p->function];
	size_t first = p->width > n ? n + simulator->weights : n;
	const double *partial = p->jacobian + i;

	memset(row, 0, first * sizeof(double));
	for (size_t k = first; k < p->width; k++)
		row[k] = partial[(evaluator->parameter_column + k - first) * rows];
	add_rows(row, partial, rows, s, n, p->width);
	if (first > n)
		add_rows(row + n, partial + evaluator->residual_column * rows, rows, p->by_weight,
			 (size_t)evaluator->calls[p->function] * simulator->residuals,
			 simulator->weights);
}

static inline bool tame(double *x, size_t count)
{
	for (size_t k = 0; k < count; k++) {
		if (!(fabs(x[k]) < MAX_SENSITIVITY))
			return false;
		/* A forgotten start must not linger in subnormals. */
		if (fabs(x[k]) < 1e-100)
			x[k] = 0;
	}
	return true;
}

bool propagator_step(struct propagator *p, enum evaluator_function function, const double *input,
		     const double *next_input, double *state)
{
	size_t n = p->simulator->states;
	/* The last weight stands for all: checking each would cost as much as the step. */
	size_t last = p->width > n ? MIN(p->simulator->parameters + 1U, p->width - n) : 0;

	propagator_evaluate(p, function, p->state, input, next_input, state);
	for (size_t i = 0; i < n; i++)
		if (!isfinite(state[i]))
			return false;
	for (size_t i = 0; p->width && i < n; i++) {
		double *row = p->spare + i * p->width;

		propagator_chain(p, (int)i, p->sensitivity, row);
		if (!tame(row, n) || !tame(row + p->width - last, last))
			memset(row, 0, p->width * sizeof(double));
	}
	return true;
}

void propagator_commit(struct propagator *p)
{
	double *next = p->spare;

	p->spare = p->sensitivity;
	p->sensitivity = next;
}

void propagator_backward(struct propagator *p, const double *seen, const double *dr,
			 double *gradient)
{
	double y[PLANT_MAX_RESIDUALS];

	forward(p, seen, y);
	for (int j = 0; j < p->simulator->residuals; j++)
		y[j] = dr[j] * p->simulator->model->out[j].scale;
	backward(p, y, NULL, gradient);
}
