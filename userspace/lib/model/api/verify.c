// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Verification asks three questions. Does the kernel give the in-process engine's bits? Does the
 * engine follow the reference? Is the step short enough for the equations?
 *
 * Two trajectories of a sensitive plant part however good the compiler is, so the second rests on
 * single steps, each taken by engine and reference from the engine's own state.
 */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "model/api/runner.h"

#define DEFAULT_STEPS 1000
#define MAX_INVENTED_STEPS 1000000
#define TOLERANCE 1e-4 /* of an output's size, or of a state's change in a step */
#define DOUBLE_ROUNDING 1e-14 /* of a plant's state or input */
#define FLOAT_ROUNDING 2.4e-7 /* of a bare network's input: two units in the last place */
#define NETWORK_SAMPLES 64
#define VISIBLE_GAP 0.01 /* of a state's travel */
#define WHOLE_GAP 0.5 /* the travel of an oscillation is twice its amplitude */
#define STILL 1e-6 /* a state that travels less than this share of its size has not moved */
#define NUDGE 1e-8 /* of a state's travel */
#define CHAOTIC_GROWTH 1000

/**
 * struct check - a verification under way
 * @engine: in-process
 * @reference: NULL without a model
 * @run: the start, the inputs and the length of every run
 * @progress: the caller's
 * @verdict: the caller's
 */
struct check {
	struct hrpinn_runner *engine, *reference;
	struct hrpinn_trajectory run;
	const struct hrpinn_progress *progress;
	struct hrpinn_verification *verdict;
};

/* A run that is taken a step at a time. @error is 0, or how a step left the finite numbers. */
struct walk {
	struct hrpinn_runner *runner;
	double *state, *row;
	int error;
};

static void walk_release(struct walk *walk)
{
	free(walk->state);
}

#define __release_walk __attribute__((cleanup(walk_release)))

static void walk_from(struct walk *walk, const double *state)
{
	memcpy(walk->state, state, walk->runner->info.states * sizeof(*state));
	walk->error = 0;
}

static struct walk walk_start(struct hrpinn_runner *runner, const double *state)
{
	struct walk walk = { .runner = runner };

	walk.state = NEW(double, runner->info.states + runner_row_width(runner));
	walk.row = walk.state + runner->info.states;
	walk_from(&walk, state);
	return walk;
}

/* Takes step @k of the run, counted from 0. A blow-up is a finding here, not a failure. */
static int walk_step(struct walk *walk, const struct hrpinn_trajectory *whole, uint64_t k,
		     bool *out_of_range)
{
	struct hrpinn_trajectory run = run_slice(walk->runner, whole, k, 1);
	struct hrpinn_result result;
	int ret;

	run.state = walk->state;
	run.rows = walk->row;
	run.every = 1;
	run.flags = (out_of_range ? HRPINN_CHECK_RANGE : 0) | (k ? HRPINN_CONTINUE : whole->flags);
	ret = hrpinn_runner_rollout(walk->runner, &run, NULL, &result);
	if (out_of_range)
		*out_of_range |= result.out_of_range;
	walk->error = ret;
	return ret == -ERANGE ? 0 : ret;
}

/* Step @k of two walks. */
static int step_both(const struct check *check, struct walk *a, struct walk *b, uint64_t k)
{
	return progress_report(check->progress, (double)k / (double)check->run.steps, "comparing") ?:
		       walk_step(a, &check->run, k, NULL) ?:
							    walk_step(b, &check->run, k, NULL);
}

/* Each walk needs a runner of its own, since that remembers the delayed inputs. */
static struct hrpinn_runner *twin_of(const struct hrpinn_runner *runner)
{
	return must_have(hrpinn_runner_reopen(runner, HRPINN_RUN_REFERENCE));
}

/* The first reason stands. */
static void __attribute__((format(printf, 2, 3))) condemn(struct check *check, const char *format,
							  ...)
{
	char *failure = check->verdict->failure;
	va_list args;

	va_start(args, format);
	if (!*failure)
		vsnprintf(failure, sizeof(check->verdict->failure), format, args);
	va_end(args);
}

static double distance(const struct hrpinn_runner *runner, size_t column, double a, double b)
{
	const struct hrpinn_variable *state = &runner->signal[column];
	double half = (state->high - state->low) / 2;

	if (column < runner->info.states && state->flags & HRPINN_VARIABLE_WRAPS)
		return fabs(wrap_into(a - b, -half, half));
	return fabs(a - b);
}

/* A plant gets slow sines, and a bare network random points to beyond its range. */
static double *invent_inputs(const struct hrpinn_runner *runner, uint64_t rows)
{
	const struct hrpinn_info *info = &runner->info;
	double *inputs = NEW(double, rows * info->inputs + 1);
	struct rng rng = rng_seed(1, 0);

	for (unsigned int i = 0; i < info->inputs; i++) {
		double low, high;

		hrpinn_runner_typical_range(runner, info->states + i, &low, &high);
		for (uint64_t row = 0; row < rows; row++) {
			double swing = info->step ? sin((double)row * (i + 1) / 50) / 4 :
						    rng_uniform(&rng, -0.75, 0.75);

			inputs[row * info->inputs + i] = low + (0.5 + swing) * (high - low);
		}
	}
	return inputs;
}

static int compare_kernel(struct check *check)
{
	struct hrpinn_runner *kernel __close_runner =
		hrpinn_runner_reopen(check->engine, HRPINN_RUN_KERNEL);
	size_t size = (check->engine->info.states + runner_row_width(check->engine)) *
		      sizeof(double);
	struct walk a __release_walk = {}, b __release_walk = {};
	bool same = true;

	if (!kernel)
		return -errno;
	a = walk_start(kernel, check->run.state);
	b = walk_start(check->engine, check->run.state);
	for (uint64_t k = 0; k < check->run.steps && same && !a.error; k++) {
		int ret = step_both(check, &a, &b, k);

		if (ret)
			return ret;
		same = a.error == b.error && (a.error || !memcmp((void *)a.state, b.state, size));
		if (!a.error)
			check->verdict->kernel = HRPINN_AGREES;
	}
	if (!same) {
		check->verdict->kernel = HRPINN_DIFFERS;
		condemn(check, "the kernel and the in-process engine differ");
	}
	return 0;
}

/* The largest size of each of the network's outputs over its trained range. The caller frees it. */
static double *network_sizes(const struct model *model)
{
	const struct net *net = model->net;
	double *x __autofree = NEW(double, net->in + net->out + net_tape_size(net));
	double *size = NEW(double, net->out), *y = x + net->in;
	struct rng rng = rng_seed(1, 1);

	for (int sample = 0; sample < NETWORK_SAMPLES; sample++) {
		for (int i = 0; i < net->in; i++) {
			const struct port *port = &model->in[i];

			x[i] = isfinite(port->high - port->low) ?
				       rng_uniform(&rng, port->low, port->high) :
				       port_restore(port, rng_uniform(&rng, -1, 1));
		}
		model_network(model, x, y, y + net->out);
		for (int j = 0; j < net->out; j++)
			size[j] = fmax(size[j], fabs(y[j]));
	}
	return size;
}

/**
 * struct comparison - single steps of the engine against the reference
 * @engine: runs freely
 * @exact: takes each step from @before
 * @probe: takes it again, with one thing slightly changed
 * @earlier: a reference that is as @exact was before the step
 * @before: the engine's state before the step
 * @size: for each column, the largest output or change of state so far
 * @allowed: for each column, the error that this step may have
 * @network_size: see network_sizes(); NULL without a network
 */
struct comparison {
	struct walk engine, exact, probe;
	struct hrpinn_runner *earlier;
	double *before, *size, *allowed, *network_size;
};

/* Adds to what is allowed the effect on the reference's step of adding @change to *@value. */
static void allow_for(struct comparison *c, const struct hrpinn_trajectory *step, double *value,
		      double change)
{
	double kept = *value;

	*value += change;
	walk_from(&c->probe, c->before);
	backend_copy_memory(c->probe.runner, c->earlier);
	walk_step(&c->probe, step, 0, NULL);
	*value = kept;
	for (size_t i = 0; !c->probe.error && i < runner_row_width(c->probe.runner); i++)
		c->allowed[i] += distance(c->probe.runner, i, c->probe.row[i], c->exact.row[i]);
}

/*
 * Backward error: a result is right if it is exact for states and inputs that differ by rounding,
 * and for a network that is within its own tolerance. That matters where large terms cancel.
 */
static void allow_for_conditioning(const struct check *check, struct comparison *c, uint64_t k)
{
	const struct hrpinn_info *info = &check->reference->info;
	struct hrpinn_trajectory step = run_slice(check->reference, &check->run, k, 1);
	size_t count = step.input_rows * info->inputs;
	double *inputs __autofree = xmemdup(step.inputs, count * sizeof(double));
	double rounding = info->step ? DOUBLE_ROUNDING : FLOAT_ROUNDING;
	struct model *model = c->probe.runner->model->model;

	step.inputs = inputs;
	step.flags = k ? HRPINN_CONTINUE : 0;
	for (int sign = -1; sign <= 1; sign += 2) {
		for (size_t i = 0; i < info->states; i++)
			allow_for(c, &step, &c->before[i], sign * rounding * c->before[i]);
		for (size_t i = 0; i < count; i++)
			allow_for(c, &step, &inputs[i], sign * rounding * inputs[i]);
	}
	for (int j = 0; c->network_size && j < model->net->out; j++)
		allow_for(c, &step, &model->out[j].offset, TOLERANCE * c->network_size[j]);
}

static double worst_share(const struct comparison *c)
{
	const struct hrpinn_runner *runner = c->engine.runner;
	double worst = 0;

	for (size_t i = 0; i < runner_row_width(runner); i++) {
		double error = distance(runner, i, c->engine.row[i], c->exact.row[i]);

		if (error > 0)
			worst = fmax(worst, error / c->allowed[i]);
	}
	return worst;
}

/* The error of step @k as a share of what is allowed, or an upper bound if it is no new worst. */
static double step_error(const struct check *check, struct comparison *c, uint64_t k)
{
	const struct hrpinn_runner *runner = check->engine;

	if (c->engine.error || c->exact.error)
		return INFINITY;
	for (size_t i = 0; i < runner_row_width(runner); i++) {
		double from = i < runner->info.states ? c->before[i] : 0;

		c->size[i] = fmax(c->size[i], distance(runner, i, c->exact.row[i], from));
		c->allowed[i] = TOLERANCE * c->size[i];
	}
	if (worst_share(c) > check->verdict->worst_share)
		allow_for_conditioning(check, c, k);
	return worst_share(c);
}

static int compare_each_step(struct check *check, struct comparison *c)
{
	struct hrpinn_verification *verdict = check->verdict;

	for (uint64_t k = 0; k < check->run.steps && !c->engine.error; k++) {
		double error;
		int ret;

		memcpy(c->before, c->engine.state, check->engine->info.states * sizeof(double));
		walk_from(&c->exact, c->before);
		backend_copy_memory(c->earlier, check->reference);
		ret = progress_report(check->progress, (double)k / (double)check->run.steps,
				      "comparing");
		ret = ret ?: walk_step(&c->engine, &check->run, k, &verdict->left_trained_range);
		ret = ret ?: walk_step(&c->exact, &check->run, k, NULL);
		if (ret)
			return ret;
		if (c->engine.error)
			verdict->blow_up_step = k + 1;
		if (c->engine.error && c->exact.error)
			break;
		error = step_error(check, c, k);
		verdict->steps_compared++;
		if (error > verdict->worst_share) {
			verdict->worst_share = error;
			verdict->worst_step = k + 1;
		}
	}
	return 0;
}

static int compare_steps(struct check *check)
{
	const struct model *model = check->reference->model->model;
	size_t width = runner_row_width(check->engine);
	struct hrpinn_verification *verdict = check->verdict;
	double *memory __autofree = NEW(double, 2 * width + check->engine->info.states);
	struct hrpinn_runner *probe __close_runner = twin_of(check->reference);
	struct hrpinn_runner *earlier __close_runner = twin_of(check->reference);
	struct comparison c = {
		.earlier = earlier,
		.engine = walk_start(check->engine, check->run.state),
		.exact = walk_start(check->reference, check->run.state),
		.probe = walk_start(probe, check->run.state),
		.size = memory,
		.allowed = memory + width,
		.before = memory + 2 * width,
		.network_size = model->net ? network_sizes(model) : NULL,
	};
	int ret = compare_each_step(check, &c);

	walk_release(&c.engine);
	walk_release(&c.exact);
	walk_release(&c.probe);
	free(c.network_size);
	if (!verdict->steps_compared)
		condemn(check, "nothing was compared, since the first step is not finite");
	else
		verdict->reference = verdict->worst_share <= 1 ? HRPINN_AGREES : HRPINN_DIFFERS;
	if (verdict->reference == HRPINN_DIFFERS)
		condemn(check, "the engine and the reference differ");
	return ret;
}

/* How far one state ranged in each of two runs, and how far the two came apart. */
struct spread {
	double low[2], high[2], gap;
};

static double travel(const struct spread *spread)
{
	return fmin(spread->high[0] - spread->low[0], spread->high[1] - spread->low[1]);
}

/*
 * The largest gap between the states of two free runs of @steps, as a share of how far that
 * state travels. Infinite if only one blows up, or each at its own step.
 */
static int free_run_gap(const struct check *check, struct hrpinn_runner *first,
			struct hrpinn_runner *second, uint64_t steps, struct spread *spread,
			double *worst)
{
	struct walk a __release_walk = walk_start(first, check->run.state);
	struct walk b __release_walk = walk_start(second, check->run.state);
	uint32_t states = first->info.states;
	double longest = 0;

	for (uint32_t i = 0; i < states; i++)
		spread[i] = (struct spread){ { a.state[i], a.state[i] },
					     { a.state[i], a.state[i] },
					     0 };
	for (uint64_t k = 0; k < steps; k++) {
		int ret = step_both(check, &a, &b, k);

		if (ret)
			return ret;
		if (a.error || b.error)
			break;
		for (uint32_t i = 0; i < states; i++) {
			struct spread *s = &spread[i];

			s->gap = fmax(s->gap, distance(first, i, a.state[i], b.state[i]));
			for (int side = 0; side < 2; side++) {
				s->low[side] = fmin(s->low[side], (side ? b : a).state[i]);
				s->high[side] = fmax(s->high[side], (side ? b : a).state[i]);
			}
		}
	}
	for (uint32_t i = 0; i < states; i++)
		longest = fmax(longest, travel(&spread[i]));
	*worst = a.error == b.error ? 0 : INFINITY;
	for (struct spread *s = spread; s < spread + states; s++) {
		/* A state that should stay at zero picks up rounding from the others. */
		double still = STILL * (fabs(s->high[0]) + STILL * longest);

		if (s->gap > 0)
			*worst = fmax(*worst, s->gap / (travel(s) + still));
	}
	return 0;
}

/* The steps until a small change of the start has grown so far that no step could follow the plant. */
static int predictable_steps(const struct check *check, struct hrpinn_runner *runner,
			     const struct spread *spread, uint64_t *steps)
{
	struct hrpinn_runner *twin __close_runner = twin_of(runner);
	struct walk a __release_walk = walk_start(runner, check->run.state);
	struct walk b __release_walk = walk_start(twin, check->run.state);

	for (uint32_t i = 0; i < runner->info.states; i++)
		if (!(runner->signal[i].flags & HRPINN_VARIABLE_DISCRETE))
			b.state[i] += NUDGE * travel(&spread[i]);
	for (*steps = 0; *steps < check->run.steps;) {
		int ret = step_both(check, &a, &b, (*steps)++);

		if (ret || a.error || b.error)
			return ret;
		for (uint32_t i = 0; i < runner->info.states; i++)
			if (travel(&spread[i]) > 0 &&
			    distance(runner, i, a.state[i], b.state[i]) >
				    CHAOTIC_GROWTH * NUDGE * travel(&spread[i]))
				return 0;
	}
	return 0;
}

static int halve_step(struct check *check, struct spread *spread)
{
	struct hrpinn_model *model = hrpinn_model_copy(check->reference->model);
	struct hrpinn_runner *halved __close_runner = NULL;
	struct hrpinn_verification *verdict = check->verdict;
	const struct plant *plant = model->model->plant;
	uint64_t steps = check->run.steps;
	double gap;
	int ret;

	model->model->plant->substeps *= 2;
	halved = runner_take_model(model, &check->reference->options);
	ret = free_run_gap(check, check->reference, halved, steps, spread, &gap);
	if (ret)
		return ret;
	verdict->half_step_gap = gap;
	verdict->halving_matters = gap > VISIBLE_GAP;
	/* A network that was trained with Euler's method has learned that very step. */
	if (gap < WHOLE_GAP || (plant->integrator == INTEGRATOR_EULER && model->model->net))
		return 0;
	ret = predictable_steps(check, halved, spread, &steps) ?:
		      free_run_gap(check, check->reference, halved, steps, spread, &gap);
	if (!ret && gap >= WHOLE_GAP)
		condemn(check,
			"halving the step changes the answer by as much as the answer; use more substeps or a higher order");
	return ret;
}

static int compare_free_runs(struct check *check)
{
	struct spread *spread __autofree = NEW(struct spread, check->engine->info.states);
	int ret = free_run_gap(check, check->engine, check->reference, check->run.steps, spread,
			       &check->verdict->trajectory_gap);

	if (ret)
		return ret;
	if (hrpinn_runner_check_step(check->reference, check->run.state, check->run.inputs))
		condemn(check, "%s", hrpinn_error());
	return halve_step(check, spread);
}

static int compare(struct check *check)
{
	int ret = hrpinn_kernel_available() ? compare_kernel(check) : 0;

	if (ret)
		return ret;
	if (check->reference)
		return compare_steps(check)		  ?:
			       check->engine->info.states ? compare_free_runs(check) :
							    0;
	if (!hrpinn_kernel_available())
		return fail(ENODEV,
			    "%s: nothing to compare with: neither the model's file nor the kernel",
			    check->engine->origin);
	if (check->verdict->kernel == HRPINN_NOT_COMPARED)
		condemn(check, "nothing was compared, since the first step is not finite");
	return 0;
}

int hrpinn_runner_verify(const struct hrpinn_runner *runner,
			 const struct hrpinn_verify_options *options,
			 const struct hrpinn_progress *progress,
			 struct hrpinn_verification *verdict)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct hrpinn_verify_options chosen = options ? *options : (typeof(chosen)){};
	struct hrpinn_runner *engine __close_runner = hrpinn_runner_reopen(runner, HRPINN_RUN_USER);
	struct hrpinn_runner *reference __close_runner = NULL;
	double *state __autofree = NEW(double, runner->info.states + 1), *sines __autofree = NULL;
	struct check check = { .engine = engine, .progress = progress, .verdict = verdict };

	*verdict = (struct hrpinn_verification){ .trajectory_gap = NAN, .half_step_gap = NAN };
	if (!engine)
		return -errno;
	if (runner->model)
		check.reference = reference = hrpinn_runner_reopen(runner, HRPINN_RUN_REFERENCE);
	chosen.steps = chosen.steps ?: DEFAULT_STEPS;
	if (!chosen.inputs || !chosen.input_rows) {
		if (chosen.steps > MAX_INVENTED_STEPS)
			return fail(EINVAL, "expected at most %d steps", MAX_INVENTED_STEPS);
		chosen.input_rows = chosen.steps + 1;
		chosen.inputs = sines = invent_inputs(engine, chosen.input_rows);
	}
	if (chosen.state)
		memcpy(state, chosen.state, runner->info.states * sizeof(*state));
	else
		hrpinn_runner_typical_state(engine, state);
	check.run = (struct hrpinn_trajectory){ .state = state,
						.steps = chosen.steps,
						.inputs = chosen.inputs,
						.input_rows = chosen.input_rows };
	return hrpinn_runner_start(engine, state) ?: compare(&check);
}
