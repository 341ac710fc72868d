// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A model's exact first derivatives at a point, and the Kalman gain that goes with them. */
#include <string.h>

#include "model/control/linear.h"
#include "model/control/riccati.h"
#include "support/entry.h"

#define MAX_STATES (PLANT_MAX_STATES + PLANT_MAX_DELAY)
#define MAX_MEASURED (PLANT_MAX_STATES + PLANT_MAX_OUTPUTS)

/* What stands behind a struct hrpinn_linear. */
struct linearisation {
	struct hrpinn_linear linear;
	struct arena arena;
	int history[PLANT_MAX_INPUTS]; /* past values of each input that are part of x */
};

int probe_init(struct probe *probe, const struct model *model, unsigned int by)
{
	probe->evaluator = evaluator_create(model, by);
	if (!probe->evaluator)
		return -errno;
	evaluation_init(&probe->evaluation, probe->evaluator,
			NEW(double, probe->evaluator->space + 1));
	return 0;
}

void probe_release(struct probe *probe)
{
	if (!probe->evaluator)
		return;
	free(probe->evaluation.space);
	evaluator_free(probe->evaluator);
}

struct matrix probe_at(struct probe *probe, struct arena *arena, enum evaluator_function function,
		       const double *state, const double *input, double *value)
{
	const struct evaluator *evaluator = probe->evaluator;
	struct matrix by_columns =
		matrix_of(arena, evaluator->columns[function], evaluator->rows[function], NULL);

	evaluate(&probe->evaluation, function, state, input, NULL, value, by_columns.entry);
	return matrix_transposed(by_columns);
}

struct matrix probe_measured(struct probe *probe, struct arena *arena,
			     const struct selection *measured, const double *state,
			     const double *input, double *value)
{
	double output[PLANT_MAX_OUTPUTS];
	struct matrix all = probe_at(probe, arena, EVALUATE_OUTPUTS, state, input, output);
	struct matrix c = matrix_of(arena, measured->count, all.columns, NULL);
	int n = probe->evaluator->model->plant->states;

	for (int j = 0; j < c.rows; j++) {
		int i = measured->index[j];

		value[j] = i < n ? state[i] : output[i - n];
		for (int k = 0; k < c.columns; k++)
			AT(c, j, k) = i < n ? k == i : AT(all, i - n, k);
	}
	return c;
}

static int normalise_quaternion(const struct plant_signal *signal, double *q)
{
	double norm = hypot(hypot(q[0], q[1]), hypot(q[2], q[3]));

	if (norm == 0)
		return fail(EDOM, "%s to %s are all 0; expected a quaternion", signal[0].name,
			    signal[3].name);
	for (int k = 0; k < 4; k++)
		q[k] /= norm;
	return 0;
}

int complete_point(const struct plant *plant, const double *given_state, const double *given_input,
		   double *state, double *input)
{
	plant_start(plant, state);
	for (int i = 0; i < plant->states; i++) {
		const struct plant_signal *signal = &plant->state[i];
		bool bounded = signal->limit == LIMIT_BOUNDS;
		double low = bounded ? signal->low : -INFINITY;
		double high = bounded ? signal->high : INFINITY;

		state[i] = figure_or(given_state, i, fmin(fmax(state[i], low), high));
		if (!isfinite(state[i]) || state[i] < low || state[i] > high)
			return fail(EDOM, "%s is %g; expected a finite number in [%g, %g]",
				    signal->name, state[i], low, high);
		if (signal->quaternion == 4 && normalise_quaternion(signal - 3, state + i - 3))
			return -EDOM;
	}
	for (int i = 0; i < plant->inputs; i++) {
		input[i] = figure_or(given_input, i, 0);
		if (!isfinite(input[i]))
			return fail(EDOM, "%s is %g; expected a finite number",
				    plant->input[i].name, input[i]);
	}
	return 0;
}

static int check_rows(struct matrix jacobian, const double *value,
		      const struct hrpinn_variable *row)
{
	for_each_entry(jacobian, i, k)
		if (!isfinite(value[i]) || !isfinite(AT(jacobian, i, k)))
			return fail(
				EDOM,
				"the equation of %s has no finite slope here; choose another state",
				row[i].name);
	return 0;
}

/* Lengthens each input's history to the oldest value that @jacobian depends on. */
static void find_history(const struct plant *plant, struct matrix jacobian, int *history)
{
	int column = plant->states + plant->inputs;

	for (int i = 0; i < plant->inputs; i++)
		for (int steps = 1, most = plant_history(plant, i); steps <= most;
		     steps++, column++)
			for (int row = 0; row < jacobian.rows; row++)
				if (AT(jacobian, row, column) != 0)
					history[i] = MAX(history[i], steps);
}

/* Deals out the columns. Without a @history, an input's past values count as its present one. */
static void split(const struct plant *plant, const int *history, struct matrix jacobian,
		  struct matrix by_state, struct matrix by_input)
{
	int n = plant->states, from = n + plant->inputs, to = n;

	/* Adding to zero leaves no negative zero. */
	for (int row = 0; row < jacobian.rows; row++)
		for (int k = 0; k < n; k++)
			AT(by_state, row, k) += AT(jacobian, row, k);
	for (int i = 0; i < plant->inputs; i++) {
		int most = plant_history(plant, i);

		for (int row = 0; row < jacobian.rows; row++) {
			AT(by_input, row, i) += AT(jacobian, row, n + i);
			for (int k = 0; !history && k < most; k++)
				AT(by_input, row, i) += AT(jacobian, row, from + k);
			for (int k = 0; history && k < history[i]; k++)
				AT(by_state, row, to + k) += AT(jacobian, row, from + k);
		}
		from += most;
		to += history ? history[i] : 0;
	}
}

int past_input(const struct hrpinn_linear *linear, int i, int *steps)
{
	const int *history = ((const struct linearisation *)linear)->history;
	int input = 0;

	for (i -= (int)linear->plant_states; i >= history[input]; input++)
		i -= history[input];
	*steps = i + 1;
	return input;
}

static int lay_out(struct linearisation *work, const struct plant *plant, struct matrix step,
		   struct matrix measured, struct matrix rates)
{
	struct hrpinn_linear *linear = &work->linear;
	struct arena *arena = &work->arena;
	int n = plant->states, m = plant->inputs, size = n;
	struct matrix a, b, c, d, rate_a, rate_b;

	find_history(plant, step, work->history);
	find_history(plant, measured, work->history);
	for (int i = 0; i < m; i++)
		size += work->history[i];
	if (size > MAX_STATES)
		return fail(E2BIG, "the states and delays make %d values; expected at most %d",
			    size, MAX_STATES);

	a = matrix_of(arena, size, size, NULL);
	b = matrix_of(arena, size, m, NULL);
	c = matrix_of(arena, measured.rows, size, NULL);
	d = matrix_of(arena, measured.rows, m, NULL);
	rate_a = matrix_of(arena, n, n, NULL);
	rate_b = matrix_of(arena, n, m, NULL);
	split(plant, work->history, step, a, b);
	split(plant, work->history, measured, c, d);
	split(plant, NULL, rates, rate_a, rate_b);

	linear->states = size;
	linear->x = xreallocarray(linear->x, size, sizeof(*linear->x));
	for (int i = n; i < size; i++) {
		int steps, input = past_input(linear, i, &steps);

		linear->x[i] = linear->u[input];
		snprintf(linear->x[i].name, sizeof(linear->x[i].name), "%s[-%d]",
			 plant->input[input].name, steps);
		*(steps == 1 ? &AT(b, i, input) : &AT(a, i, i - 1)) = 1;
	}
	linear->A = a.entry;
	linear->B = b.entry;
	linear->C = c.entry;
	linear->D = d.entry;
	linear->rate_A = rate_a.entry;
	linear->rate_B = rate_b.entry;
	return 0;
}

static int linearize(struct linearisation *work, const struct hrpinn_model *model,
		     const double *given_state, const double *given_input, const char *measure)
{
	double state[PLANT_MAX_STATES] = {}, next[PLANT_MAX_STATES];
	double input[PLANT_MAX_INPUTS] = {}, value[MAX_MEASURED] = {};
	const struct plant *plant = model->model->plant;
	struct hrpinn_linear *linear = &work->linear;
	struct matrix rates, step, measured;
	struct selection selection;
	PROBE(probe);
	ARENA(arena);
	int ret;

	ret = select_names(plant, HRPINN_SELECT_MEASURED, measure, &selection);
	ret = ret ?: complete_point(plant, given_state, given_input, state, input);
	ret = ret   ?:
		      probe_init(&probe, model->model,
				 BY_STATES | BY_INPUTS | BY_HISTORY | STEEP_ROOTS);
	if (ret)
		return ret;
	linear->step = plant->step;
	linear->x = hrpinn_model_variables(model, HRPINN_STATES, &linear->plant_states);
	linear->u = hrpinn_model_variables(model, HRPINN_INPUTS, &linear->inputs);
	linear->y =
		hrpinn_model_select(model, HRPINN_SELECT_MEASURED, measure, &linear->measurements);
	if (!linear->x || !linear->u || !linear->y)
		return -ENOMEM;

	linear->rate = matrix_of(&work->arena, 1, plant->states, NULL).entry;
	rates = probe_at(&probe, &arena, EVALUATE_RATES, state, input, linear->rate);
	step = probe_at(&probe, &arena, EVALUATE_STEP, state, input, next);
	measured = probe_measured(&probe, &arena, &selection, state, input, value);
	for (int i = 0; i < plant->states; i++)
		linear->x[i].value = state[i];
	for (int i = 0; i < plant->inputs; i++)
		linear->u[i].value = input[i];
	for (int j = 0; j < selection.count; j++)
		linear->y[j].value = value[j];

	ret = check_rows(rates, linear->rate, linear->x) ?: check_rows(step, next, linear->x);
	ret = ret ?: check_rows(measured, value, linear->y);
	return ret ?: lay_out(work, plant, step, measured, rates);
}

struct hrpinn_linear *hrpinn_linearize(const struct hrpinn_model *model, const double *state,
				       const double *inputs, const char *measure)
{
	struct linearisation *work;
	int ret;

	LIBRARY_ENTRY(NULL);
	if (need_described_plant(model))
		return NULL;
	work = NEW(struct linearisation, 1);
	ret = linearize(work, model, state, inputs, measure);
	if (!ret)
		return &work->linear;
	hrpinn_linear_free(&work->linear);
	errno = -ret;
	return NULL;
}

void hrpinn_linear_free(struct hrpinn_linear *linear)
{
	struct linearisation *work = (struct linearisation *)linear;

	if (!work)
		return;
	arena_release(&work->arena);
	free(linear->x);
	free(linear->u);
	free(linear->y);
	free(work);
}

/* The transpose of the first @rows and @columns of a matrix that is @width wide. */
static struct matrix dual(struct arena *arena, const double *entry, int rows, int columns,
			  int width)
{
	struct matrix t = matrix_of(arena, columns, rows, NULL);

	for_each_entry(t, i, j)
		AT(t, i, j) = entry[(size_t)j * width + i];
	return t;
}

static int set_variances(struct matrix to, const char *what, const double *deviation,
			 const struct hrpinn_variable *signal, bool may_be_zero)
{
	for (int i = 0; i < to.rows; i++) {
		if (check_figure(what, signal[i].name, figure_or(deviation, i, NAN), may_be_zero))
			return -EINVAL;
		AT(to, i, i) = deviation[i] * deviation[i];
	}
	return 0;
}

static int refuse_gain(const struct hrpinn_linear *linear, struct matrix a, struct matrix c,
		       int slowest)
{
	int unseen = unreachable_state(&a, &c, 1);

	return fail(EDOM, "no gain keeps the error bounded here: the unstable motion of %s %s",
		    linear->x[unseen < 0 ? slowest : unseen].name,
		    unseen < 0 ? "has no process noise" : "is not measured");
}

/* The filter is the regulator of A' and C'. Past inputs are known, and so have no part in it. */
struct hrpinn_kalman *hrpinn_kalman_design(const struct hrpinn_linear *linear,
					   const double *process_noise, const double *noise)
{
	int n = (int)linear->plant_states, p = (int)linear->measurements;
	struct hrpinn_kalman *kalman;
	struct matrix a, c, q, r;
	struct riccati solution;
	ARENA(arena);

	LIBRARY_ENTRY(NULL);
	a = dual(&arena, linear->A, n, n, (int)linear->states);
	c = dual(&arena, linear->C, p, n, (int)linear->states);
	q = matrix_of(&arena, n, n, NULL);
	r = matrix_of(&arena, p, p, NULL);
	if (set_variances(q, "process noise", process_noise, linear->x, true) ||
	    set_variances(r, "noise", noise, linear->y, false))
		return NULL;
	solution = riccati_solve(a, c, q, r);
	if (!(solution.radius <= 1)) {
		errno = -refuse_gain(linear, a, c, solution.slowest);
		return NULL;
	}

	kalman = xcalloc(1, sizeof(*kalman) + (size_t)(n + 1) * p * sizeof(double));
	kalman->gain = (double *)(kalman + 1);
	kalman->spread = kalman->gain + (size_t)n * p;
	kalman->decay = solution.radius;
	for_each_entry(solution.gain, j, i) {
		kalman->gain[i * p + j] = AT(solution.gain, j, i);
		kalman->spread[j] = sqrt(AT(solution.weight, j, j));
	}
	return kalman;
}
