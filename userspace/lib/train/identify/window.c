// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cblas.h>
#include <math.h>
#include <string.h>

#include "train/identify/origin.h"
#include "train/identify/window.h"

#define WATCH_WORK 100000 /* unknowns times samples between two looks at the watch */

const double *window_input(const struct simulator *simulator, const struct window *window, size_t t)
{
	return window->take->input + (window->first + t) * simulator->data->inputs;
}

const double *window_measured(const struct simulator *simulator, const struct window *window,
			      size_t t)
{
	return window->take->measured + (window->first + t) * simulator->channels;
}

size_t window_rows(const struct simulator *simulator, const struct window *window)
{
	return (window->samples - window->skip) * simulator->channels;
}

/* What backpropagation keeps of one evaluation: its partial derivatives, then what the net saw. */
static size_t partials_size(const struct simulator *simulator, enum evaluator_function function)
{
	return (size_t)simulator->evaluator->rows[function] *
	       simulator->evaluator->columns[function];
}

static size_t record_size(const struct simulator *simulator, enum evaluator_function function)
{
	return partials_size(simulator, function) +
	       (size_t)simulator->evaluator->calls[function] * simulator->model->plant->features;
}

static size_t sample_size(const struct simulator *simulator)
{
	if (simulator->has_late)
		return simulator->channels * (1 + simulator->states + simulator->unknowns);
	return record_size(simulator, EVALUATE_STEP) + record_size(simulator, EVALUATE_OUTPUTS) +
	       simulator->channels;
}

size_t window_space(const struct simulator *simulator, size_t samples, bool gradient)
{
	return simulator->space + (gradient ? samples * sample_size(simulator) : 0);
}

/* A window's simulation under way. */
struct run {
	struct propagator p;
	const struct simulator *simulator;
	const struct window *window;
	const struct window_result *result;
	size_t work;
	double value[DATA_MAX_CHANNELS], r[DATA_MAX_CHANNELS]; /* at the present sample */
};

static void begin(struct run *run, const struct simulator *simulator, const struct window *window,
		  enum propagation depth, const double *start, uint64_t seed, double *scratch)
{
	run->simulator = simulator;
	run->window = window;
	run->work = 0;
	propagator_init(&run->p, simulator, depth, start, seed, scratch);
	origin_apply(&run->p, window->first ? NULL : window->take);
	run->p.evaluation.earlier = window->take->earlier + window->first;
}

/* Steps to sample @t. False if the simulation is lost, or is to stop. */
static bool advance(struct run *run, size_t t)
{
	const double *input = window_input(run->simulator, run->window, t);

	run->work += 100 + run->simulator->unknowns;
	if (run->work > WATCH_WORK) {
		run->work = 0;
		if (watch_stopped(run->simulator->watch))
			return false;
	}
	if (!propagator_step(&run->p, EVALUATE_STEP, input - run->simulator->data->inputs, input,
			     run->p.state))
		return false;
	propagator_commit(&run->p);
	run->p.evaluation.earlier++;
	return true;
}

/* Writes the derivatives of residual @row, which is channel @c of a state whose S is @s. */
static void differentiate(struct run *run, int c, const double *s, size_t row)
{
	const struct simulator *simulator = run->simulator;
	size_t n = simulator->states, width = run->p.width;
	double gain = simulator->gain[c], *by_start = run->result->by_start + row * n;
	const double *from = run->p.row;

	if (simulator->state[c] >= 0)
		from = s + simulator->state[c] * width;
	else
		propagator_chain(&run->p, simulator->data->signal[c] - (int)n, s, run->p.row);
	for (size_t k = 0; k < n; k++)
		by_start[k] = gain * from[k];
	if (width > n)
		cblas_daxpy((int)(width - n), gain, from + n, 1,
			    run->result->by_unknown + row * (width - n), 1);
}

/* Predicts those channels of sample @t that are measured @share of a step after it. */
static bool predict(struct run *run, size_t t, const double *late, double share)
{
	const struct simulator *simulator = run->simulator;
	const struct plant *plant = simulator->model->plant;
	const double *input = window_input(simulator, run->window, t);
	const double *measured = window_measured(simulator, run->window, t);
	const double *state = run->p.state, *s = run->p.sensitivity;
	double part[PLANT_MAX_STATES], output[PLANT_MAX_OUTPUTS], between[PLANT_MAX_INPUTS];

	if (share) {
		bool last = run->window->first + t + 1 == run->window->take->samples;
		const double *next = last ? input : input + plant->inputs;

		run->p.evaluation.share = share;
		if (!propagator_step(&run->p, EVALUATE_PART, input, next, part))
			return false;
		state = part;
		s = run->p.spare;
		if (plant->interpolate && !plant->memory) {
			for (int i = 0; i < plant->inputs; i++)
				between[i] = input[i] + share * (next[i] - input[i]);
			input = between;
		}
	}
	if (simulator->needs_outputs)
		propagator_evaluate(&run->p, EVALUATE_OUTPUTS, state, input, NULL, output);
	for (int c = 0; c < simulator->channels; c++) {
		int i = simulator->state[c];

		if (late && late[c] != share)
			continue;
		run->value[c] = i < 0 ? output[simulator->data->signal[c] - plant->states] :
					state[i];
		if (run->p.width && t >= run->window->skip && !isnan(measured[c]))
			differentiate(run, c, s, (t - run->window->skip) * simulator->channels + c);
	}
	return true;
}

static bool predict_all(struct run *run, size_t t)
{
	size_t channels = run->simulator->channels;
	const double *late = run->window->take->late;

	if (!late)
		return predict(run, t, NULL, 0);
	late += (run->window->first + t) * channels;
	for (size_t c = 0; c < channels; c++) {
		size_t same = 0;

		while (same < c && late[same] != late[c])
			same++;
		if (same == c && !predict(run, t, late, late[c]))
			return false;
	}
	return true;
}

/* Sets run->value and run->r for sample @t. False if the simulation is lost. */
static bool compare(struct run *run, size_t t)
{
	const struct simulator *simulator = run->simulator;
	const struct plant *plant = simulator->model->plant;
	const double *measured = window_measured(simulator, run->window, t);
	double aligned[DATA_MAX_CHANNELS];

	if (!predict_all(run, t))
		return false;
	if (simulator->has_quaternions) {
		memcpy(aligned, measured, simulator->channels * sizeof(double));
		plant_align_quaternions(plant, simulator->data, run->value, aligned);
		measured = aligned;
	}
	for (int c = 0; c < simulator->channels; c++) {
		double error = run->value[c] - measured[c];

		if (simulator->wraps[c])
			error = plant_difference(&plant->state[simulator->state[c]], run->value[c],
						 measured[c]);
		run->r[c] = isnan(measured[c]) ? 0 : simulator->gain[c] * error;
		if (!(fabs(run->r[c]) < WINDOW_LOST))
			return false;
	}
	return true;
}

/* The squared residuals of a window that is lost at sample @t. */
static double lose(const struct run *run, size_t t, double *r)
{
	size_t rows = window_rows(run->simulator, run->window), skip = run->window->skip, count = 0;
	const double *measured = window_measured(run->simulator, run->window, skip);

	for (size_t row = (MAX(t, skip) - skip) * run->simulator->channels; row < rows; row++) {
		count += !isnan(measured[row]);
		if (r)
			r[row] = isnan(measured[row]) ? 0 : WINDOW_LOST;
	}
	return (double)count * WINDOW_LOST * WINDOW_LOST;
}

double window_run(const struct simulator *simulator, const struct window *window,
		  const double *start, uint64_t seed, const struct window_result *result,
		  double *scratch)
{
	size_t n = simulator->states, channels = simulator->channels, t;
	enum propagation depth = result->by_start ? PROPAGATE_BY_START : PROPAGATE_VALUES;
	double squares = 0;
	struct run run;

	run.result = result;
	begin(&run, simulator, window, result->by_unknown ? PROPAGATE_BY_ALL : depth, start, seed,
	      scratch);
	if (result->by_start)
		memset(result->by_start, 0, window_rows(simulator, window) * n * sizeof(double));
	for (t = 0; t < window->samples; t++) {
		bool counts = t >= window->skip;

		if ((t && !advance(&run, t)) || (counts && !compare(&run, t)))
			break;
		for (size_t c = 0; counts && c < channels; c++) {
			squares += run.r[c] * run.r[c];
			if (result->r)
				result->r[(t - window->skip) * channels + c] = run.r[c];
		}
	}
	return squares + lose(&run, t, result->r);
}

bool window_predict(const struct simulator *simulator, const struct window *window,
		    const double *start, double *predicted, double *states, double *scratch)
{
	size_t n = simulator->states, channels = simulator->channels;
	struct run run;

	begin(&run, simulator, window, PROPAGATE_VALUES, start, 0, scratch);
	for (size_t t = 0; t < window->samples; t++) {
		if ((t && !advance(&run, t)) || (predicted && !predict_all(&run, t)))
			return false;
		if (states)
			memcpy(states + t * n, run.p.state, n * sizeof(double));
		if (!predicted)
			continue;
		if (simulator->has_quaternions)
			plant_align_quaternions(simulator->model->plant, simulator->data,
						window_measured(simulator, window, t), run.value);
		memcpy(predicted + t * channels, run.value, channels * sizeof(double));
	}
	return true;
}

void window_resolve_start(const struct simulator *simulator, const struct window *window,
			  double *start, double *scratch)
{
	struct run run;

	begin(&run, simulator, window, PROPAGATE_VALUES, start, 0, scratch);
	memcpy(start, run.p.state, simulator->states * sizeof(double));
}

static void save(const struct propagator *p, double *record)
{
	size_t partials = partials_size(p->simulator, p->function);

	memcpy(record, p->jacobian, partials * sizeof(double));
	memcpy(record + partials, p->seen,
	       (record_size(p->simulator, p->function) - partials) * sizeof(double));
}

/* Carries the adjoints @d of a recorded evaluation's values to @by_state and @gradient. */
static void pull_back(struct propagator *p, enum evaluator_function function, const double *record,
		      const double *d, double *by_state, double *gradient)
{
	const struct simulator *simulator = p->simulator;
	const double *seen = record + partials_size(simulator, function);
	int rows = simulator->evaluator->rows[function];
	double dr[PLANT_MAX_RESIDUALS];

	for (int k = 0; k < simulator->states; k++, record += rows)
		by_state[k] += cblas_ddot(rows, record, 1, d, 1);
	for (int k = 0; k < simulator->parameters; k++, record += rows)
		gradient[simulator->weights + k] += cblas_ddot(rows, record, 1, d, 1);
	for (int call = 0; simulator->weights && call < simulator->evaluator->calls[function];
	     call++, seen += simulator->model->plant->features) {
		for (int j = 0; j < simulator->residuals; j++, record += rows)
			dr[j] = cblas_ddot(rows, record, 1, d, 1);
		propagator_backward(p, seen, dr, gradient);
	}
}

/* Adds the pull of one sample's residuals @r to @lambda, the adjoint of its state. */
static void pull_sample(struct propagator *p, const double *record, const double *r, double *lambda,
			double *gradient)
{
	const struct simulator *simulator = p->simulator;
	double dy[PLANT_MAX_OUTPUTS] = {};

	for (int c = 0; c < simulator->channels; c++) {
		if (simulator->state[c] >= 0)
			lambda[simulator->state[c]] += simulator->gain[c] * r[c];
		else
			dy[simulator->data->signal[c] - simulator->states] += simulator->gain[c] *
									      r[c];
	}
	if (simulator->needs_outputs)
		pull_back(p, EVALUATE_OUTPUTS, record, dy, lambda, gradient);
}

/* Measurements between steps branch off the trajectory, so they take the forward mode. */
static double forward_gradient(const struct simulator *simulator, const struct window *window,
			       const double *start, uint64_t seed, double *gradient,
			       double *scratch)
{
	size_t rows = window_rows(simulator, window);
	struct window_result result = { .r = scratch + simulator->space };
	int unknowns = (int)simulator->unknowns;
	double squares;

	result.by_start = result.r + rows;
	result.by_unknown = result.by_start + rows * simulator->states;
	memset(result.by_unknown, 0, rows * unknowns * sizeof(double));
	squares = window_run(simulator, window, start, seed, &result, scratch);
	cblas_dgemv(CblasRowMajor, CblasTrans, (int)rows, unknowns, 1, result.by_unknown, unknowns,
		    result.r, 1, 1, gradient, 1);
	return squares;
}

double window_gradient(const struct simulator *simulator, const struct window *window,
		       const double *start, uint64_t seed, double *gradient, double *scratch)
{
	size_t n = simulator->states, stride = sample_size(simulator), width, t;
	size_t outputs = record_size(simulator, EVALUATE_STEP),
	       errors = stride - simulator->channels;
	double *history = scratch + simulator->space, squares = 0, lambda[PLANT_MAX_STATES] = {};
	const double *by_origin;
	struct run run;

	if (simulator->has_late)
		return forward_gradient(simulator, window, start, seed, gradient, scratch);
	/* The first state may itself depend on the unknowns. */
	begin(&run, simulator, window, window->first ? PROPAGATE_PARTIALS : PROPAGATE_BY_ALL, start,
	      seed, scratch);
	by_origin = run.p.sensitivity;
	width = run.p.width;
	run.p.width = 0;
	run.p.depth = PROPAGATE_PARTIALS;
	for (t = 0; t < window->samples; t++) {
		double *record = history + t * stride;

		if (t && !advance(&run, t))
			break;
		if (t)
			save(&run.p, record);
		if (t < window->skip)
			continue;
		if (!compare(&run, t))
			break;
		if (simulator->needs_outputs)
			save(&run.p, record + outputs);
		memcpy(record + errors, run.r, simulator->channels * sizeof(double));
		squares += cblas_ddot(simulator->channels, run.r, 1, run.r, 1);
	}
	squares += lose(&run, t, NULL);

	while (t--) {
		double *record = history + t * stride, earlier[PLANT_MAX_STATES];

		if (t >= window->skip)
			pull_sample(&run.p, record + outputs, record + errors, lambda, gradient);
		if (!t)
			break;
		memset(earlier, 0, n * sizeof(double));
		pull_back(&run.p, EVALUATE_STEP, record, lambda, earlier, gradient);
		memcpy(lambda, earlier, n * sizeof(double));
	}
	for (size_t i = 0; width && i < n; i++)
		cblas_daxpy((int)(width - n), lambda[i], by_origin + i * width + n, 1, gradient, 1);
	return squares;
}
