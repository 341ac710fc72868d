// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/window.h"

/* Beyond this a derivative describes chaos, and its square would soon overflow. */
#define MAX_SENSITIVITY 1e30

void simulator_init(struct simulator *simulator, const struct model *model,
		    const struct guide *guide, const struct dataset *data)
{
	uint64_t measured = 0;

	*simulator = (struct simulator){ .channels = data->channels };
	cell_init(&simulator->cell, model, guide);
	simulator->unknowns = simulator->cell.weights + simulator->cell.parameters;
	for (int c = 0; c < data->channels; c++) {
		int state = plant_signal_state(model->plant, data->signal[c]);

		simulator->signal[c] = data->signal[c];
		simulator->state[c] = state;
		simulator->gain[c] = 1 / (dataset_deviation(data, c) ?: 1);
		if (state < 0)
			simulator->needs_outputs = true;
		else
			measured |= 1ULL << state;
	}
	simulator->all_measured = __builtin_popcountll(measured) == model->plant->states;
}

/* What backpropagation keeps of one call to the cell: its derivatives, then what the net saw. */
static size_t slopes_size(const struct cell *cell)
{
	return (size_t)cell->columns * MAX(cell->states, cell->model->plant->outputs);
}

static size_t record_size(const struct cell *cell)
{
	return slopes_size(cell) + (size_t)cell->evaluations * cell->model->plant->features;
}

size_t window_space(const struct simulator *simulator, size_t samples, bool gradient)
{
	const struct cell *cell = &simulator->cell;

	return cell->space + 2 * cell->states * (cell->states + simulator->unknowns) +
	       (gradient ? samples * (2 * record_size(cell) + simulator->channels) : 0);
}

/* A simulation under way. Row i of @sensitivity is state i by the start, then by the unknowns. */
struct walk {
	const struct simulator *simulator;
	const struct window *window;
	struct cell cell;
	double state[HRPINN_MAX_STATES];
	double *sensitivity, *spare;
	size_t width; /* of a row; 0 if there are none */
};

static void walk_begin(struct walk *walk, const double *start, uint64_t seed, enum cell_depth depth,
		       double *scratch)
{
	size_t n = walk->simulator->cell.states;

	walk->cell = walk->simulator->cell;
	walk->cell.rng = rng_seed(seed, 0);
	cell_attach(&walk->cell, scratch, depth);
	memcpy(walk->state, start, n * sizeof(double));
	walk->width = depth == CELL_BY_STATES ? n : 0;
	if (depth == CELL_BY_WEIGHTS)
		walk->width = n + walk->simulator->unknowns;
	walk->sensitivity = scratch + walk->cell.space;
	walk->spare = walk->sensitivity + n * walk->width;
	memset(walk->sensitivity, 0, n * walk->width * sizeof(double));
	for (size_t i = 0; walk->width && i < n; i++)
		walk->sensitivity[i * walk->width + i] = 1;
}

static void add_scaled(double *y, double a, const double *x, size_t n)
{
	if (a == 0)
		return;
	if (n >= 32)
		cblas_daxpy((int)n, a, x, 1, y, 1);
	else
		for (size_t i = 0; i < n; i++)
			y[i] += a * x[i];
}

/* Adds @gain times the derivatives of state @i. @by_unknown may be NULL. */
static void add_state(const struct walk *walk, int i, double gain, double *by_start,
		      double *by_unknown)
{
	const double *row = walk->sensitivity + i * walk->width;
	size_t n = walk->cell.states;

	add_scaled(by_start, gain, row, n);
	if (by_unknown)
		add_scaled(by_unknown, gain, row + n, walk->width - n);
}

/* The same for the cell's result @i, by the chain rule. */
static void add_result(const struct walk *walk, int i, double gain, double *by_start,
		       double *by_unknown)
{
	const struct cell *cell = &walk->cell;
	const double *slope = cell->result + cell->size + i;

	for (int k = 0; k < cell->states; k++, slope += cell->size)
		add_state(walk, k, gain * *slope, by_start, by_unknown);
	if (!by_unknown)
		return;
	for (int k = 0; k < cell->parameters; k++, slope += cell->size)
		by_unknown[cell->weights + k] += gain * *slope;
	for (int k = 0; k < cell->evaluated * cell->residuals; k++, slope += cell->size)
		add_scaled(by_unknown, gain * *slope, cell->by_weight + k * cell->weights,
			   cell->weights);
}

/* Steps to sample @t. False if the simulation is lost. */
static bool advance(struct walk *walk, size_t t)
{
	int inputs = walk->cell.model->plant->inputs, n = walk->cell.states;
	const double *input = walk->window->input + t * inputs;
	double *next = walk->spare;

	cell_step(&walk->cell, walk->state, input - inputs, input);
	for (int i = 0; i < n; i++) {
		walk->state[i] = walk->cell.result[i];
		if (!isfinite(walk->state[i]))
			return false;
	}
	if (!walk->width)
		return true;
	memset(next, 0, n * walk->width * sizeof(double));
	for (int i = 0; i < n; i++) {
		double *row = next + i * walk->width;

		add_result(walk, i, 1, row, walk->width > (size_t)n ? row + n : NULL);
		for (int k = 0; k < n; k++) {
			if (!(fabs(row[k]) < MAX_SENSITIVITY))
				memset(row, 0, walk->width * sizeof(double));
			else if (fabs(row[k]) < 1 / MAX_SENSITIVITY)
				row[k] = 0; /* a forgotten start must not linger in subnormals */
		}
	}
	walk->spare = walk->sensitivity;
	walk->sensitivity = next;
	return true;
}

/* Sets the residuals of sample @t. False if the simulation is lost. */
static bool compare(struct walk *walk, size_t t, double *r)
{
	const struct simulator *simulator = walk->simulator;
	const struct plant *plant = walk->cell.model->plant;
	const double *measured = walk->window->measured + t * simulator->channels;

	if (simulator->needs_outputs)
		cell_output(&walk->cell, walk->state, walk->window->input + t * plant->inputs);
	for (int c = 0; c < simulator->channels; c++) {
		int signal = simulator->signal[c], i = simulator->state[c];
		double value = i < 0 ? walk->cell.result[signal - plant->states] : walk->state[i];

		r[c] = simulator->gain[c] * plant_signal_error(plant, signal, value, measured[c]);
		if (!(fabs(r[c]) < WINDOW_LOST))
			return false;
	}
	return true;
}

static void add_channel(const struct walk *walk, int c, size_t row,
			const struct window_result *result)
{
	const struct simulator *simulator = walk->simulator;
	double *by_start = result->by_start + row * walk->cell.states, *by_unknown = NULL;

	if (result->by_unknown)
		by_unknown = result->by_unknown + row * simulator->unknowns;
	if (simulator->state[c] >= 0)
		add_state(walk, simulator->state[c], simulator->gain[c], by_start, by_unknown);
	else
		add_result(walk, simulator->signal[c] - walk->cell.states, simulator->gain[c],
			   by_start, by_unknown);
}

double window_run(const struct simulator *simulator, const struct window *window,
		  const double *start, uint64_t seed, const struct window_result *result,
		  double *scratch)
{
	size_t n = simulator->cell.states,
	       rows = (window->samples - window->skip) * simulator->channels;
	enum cell_depth depth = result->by_start ? CELL_BY_STATES : CELL_VALUES;
	double squares = 0, r[DATA_MAX_CHANNELS];
	struct walk walk;
	size_t row = 0;

	walk.simulator = simulator;
	walk.window = window;
	walk_begin(&walk, start, seed, result->by_unknown ? CELL_BY_WEIGHTS : depth, scratch);
	if (result->by_start)
		memset(result->by_start, 0, rows * n * sizeof(double));
	for (size_t t = 0; t < window->samples; t++) {
		if ((t && !advance(&walk, t)) || (t >= window->skip && !compare(&walk, t, r)))
			break;
		if (result->states)
			memcpy(result->states + t * n, walk.state, n * sizeof(double));
		for (int c = 0; t >= window->skip && c < simulator->channels; c++, row++) {
			squares += r[c] * r[c];
			if (result->r)
				result->r[row] = r[c];
			if (result->by_start)
				add_channel(&walk, c, row, result);
		}
	}
	for (size_t lost = row; result->r && lost < rows; lost++)
		result->r[lost] = WINDOW_LOST;
	return squares + (double)(rows - row) * WINDOW_LOST * WINDOW_LOST;
}

static void save(const struct cell *cell, double *record)
{
	memcpy(record, cell->result + cell->size, sizeof(double) * cell->columns * cell->size);
	memcpy(record + slopes_size(cell), cell->seen,
	       sizeof(double) * cell->evaluated * cell->model->plant->features);
}

/* Carries @d, by the @size results of a recorded call, to @by_state and @gradient. */
static void pull_back(struct cell *cell, const double *record, int size, int evaluations,
		      const double *d, double *by_state, double *gradient)
{
	const double *seen = record + slopes_size(cell);
	double dr[PLANT_MAX_RESIDUALS];

	for (int k = 0; k < cell->states; k++, record += size)
		by_state[k] += cblas_ddot(size, record, 1, d, 1);
	for (int k = 0; k < cell->parameters; k++, record += size)
		gradient[cell->weights + k] += cblas_ddot(size, record, 1, d, 1);
	for (int e = 0; cell->weights && e < evaluations; e++, seen += cell->model->net->in) {
		for (int j = 0; j < cell->residuals; j++, record += size)
			dr[j] = cblas_ddot(size, record, 1, d, 1);
		cell_backward(cell, seen, dr, gradient);
	}
}

/* Adds the pull of one sample's residuals @r to @lambda, the adjoint of its state. */
static void pull_sample(struct walk *walk, const double *record, const double *r, double *lambda,
			double *gradient)
{
	const struct simulator *simulator = walk->simulator;
	struct cell *cell = &walk->cell;
	double dy[PLANT_MAX_OUTPUTS] = {};

	for (int c = 0; c < simulator->channels; c++) {
		if (simulator->state[c] >= 0)
			lambda[simulator->state[c]] += simulator->gain[c] * r[c];
		else
			dy[simulator->signal[c] - cell->states] += simulator->gain[c] * r[c];
	}
	if (simulator->needs_outputs)
		pull_back(cell, record, cell->model->plant->outputs, cell->output_uses_net, dy,
			  lambda, gradient);
}

double window_gradient(const struct simulator *simulator, const struct window *window,
		       const double *start, uint64_t seed, double *gradient, double *scratch)
{
	size_t size = record_size(&simulator->cell), stride = 2 * size + simulator->channels, t;
	double *history = scratch + window_space(simulator, 0, false);
	double squares = 0, lambda[HRPINN_MAX_STATES] = {};
	struct walk walk = { .simulator = simulator, .window = window };

	walk_begin(&walk, start, seed, CELL_BY_ALL, scratch);
	for (t = 0; t < window->samples; t++) {
		double *step = history + t * stride, *output = step + size, *r = output + size;

		if (t && !advance(&walk, t))
			break;
		if (t)
			save(&walk.cell, step);
		if (t < window->skip)
			continue;
		if (!compare(&walk, t, r))
			break;
		if (simulator->needs_outputs)
			save(&walk.cell, output);
		squares += cblas_ddot(simulator->channels, r, 1, r, 1);
	}
	squares += (double)((window->samples - MAX(t, window->skip)) * simulator->channels) *
		   WINDOW_LOST * WINDOW_LOST;

	while (t--) {
		double *step = history + t * stride, *output = step + size, *r = output + size;
		double earlier[HRPINN_MAX_STATES] = {};

		if (t >= window->skip)
			pull_sample(&walk, output, r, lambda, gradient);
		if (t)
			pull_back(&walk.cell, step, walk.cell.states, walk.cell.evaluations, lambda,
				  earlier, gradient);
		memcpy(lambda, earlier, sizeof(lambda));
	}
	return squares;
}
