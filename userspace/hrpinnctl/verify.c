// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Two trajectories of a sensitive plant part however good the compiler is, so the verdict
 * rests on single steps, each taken by engine and reference from the engine's own state.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "hrpinnctl/trajectory.h"

#define DEFAULT_STEPS 1000
#define MAX_STEPS 1000000
#define TOLERANCE 1e-4 /* of an output or a derivative: relative, or absolute below 1 */
#define ROUNDING 1e-6 /* of a state's size: what its float register may cost a step */
#define VISIBLE_CHANGE 0.01 /* of a state's travel */
#define BLOWING_UP 1e9 /* beyond this a float may overflow where a double does not */
#define MAX_COLUMNS (HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS)

struct check {
	struct runner *user, *reference;
	struct scenario scenario;
	long steps;
	json_t *report;
	const char *failure;
};

static void add(struct check *check, const char *key, json_t *value)
{
	json_object_set_new(check->report, key, value);
}

/* A plant gets slow sines, and a bare network random points to beyond its range. */
static void invent_inputs(struct check *check)
{
	const struct hrpinn_info *info = &check->user->info;
	struct scenario *scenario = &check->scenario;
	struct rng rng = rng_seed(1, 0);

	free(scenario->inputs);
	scenario->rows = check->steps + 1;
	scenario->inputs = NEW(float, scenario->rows * info->inputs);
	for (unsigned int i = 0; i < info->inputs; i++) {
		double low, high;

		runner_typical_range(check->user, info->states + i, &low, &high);
		for (uint64_t row = 0; row < scenario->rows; row++) {
			double swing = info->states ? sin((double)row * (i + 1) / 50) / 4 :
						      rng_uniform(&rng, -0.75, 0.75);

			scenario->inputs[row * info->inputs + i] =
				(float)(low + (0.5 + swing) * (high - low));
		}
	}
}

static int prepare(struct check *check, const struct scenario_options *given)
{
	bool driven = given->inputs || given->hold;
	struct runner undriven = *check->user;
	int ret;

	undriven.info.inputs = 0;
	ret = scenario_read(&check->scenario, driven ? check->user : &undriven, given);
	if (!ret && check->steps < 0 && !given->inputs)
		check->steps = DEFAULT_STEPS;
	ret = ret ?: scenario_steps(&check->scenario, given, &check->steps);
	if (ret)
		return ret;
	if (!driven)
		invent_inputs(check);
	scenario_typical_state(check->user, given->state, check->scenario.state);
	return 0;
}

/* A blow-up is a finding here, not a failure. */
static int finish(struct trajectory *trajectory)
{
	trajectory_release(trajectory);
	return trajectory->error == -ERANGE ? 0 : trajectory->error;
}

static int compare_kernel(struct check *check)
{
	struct runner *kernel __autoclose = runner_reopen(check->user, BACKEND_KERNEL);
	size_t row_size = (check->user->info.states + check->user->info.outputs) * sizeof(float);
	struct trajectory a, b;
	bool same = true;
	int ret;

	if (!kernel && !runner_lacks_device())
		return -EINVAL;
	if (!kernel) {
		add(check, "kernel", json_sprintf("not checked: %s", hrpinn_error()));
		return 0;
	}
	trajectory_start(&a, kernel, &check->scenario, check->steps, 1, HRPINN_FIRST_ROW);
	trajectory_start(&b, check->user, &check->scenario, check->steps, 1, HRPINN_FIRST_ROW);
	while (same && trajectory_next(&a) && trajectory_next(&b))
		same = a.count == b.count && !memcmp(a.rows, b.rows, a.count * row_size) &&
		       !memcmp((void *)a.state, (void *)b.state, sizeof(a.state));
	add(check, "kernel",
	    json_string(same ? "identical to the in-process engine" :
			       "differs from the in-process engine"));
	if (!same)
		check->failure = "the kernel and the in-process engine differ";
	ret = finish(&a);
	return finish(&b) ?: ret;
}

static double distance(const struct plant_signal *state, double a, double b)
{
	return fabs(state->limit == LIMIT_WRAP ? remainder(a - b, state->high - state->low) :
						 a - b);
}

static void start_stepwise(struct trajectory *trajectory, struct runner *runner,
			   const struct check *check)
{
	trajectory_start(trajectory, runner, &check->scenario, check->steps, 1, 0);
	trajectory->chunk = 1;
}

static bool is_tame(const struct trajectory *trajectory)
{
	for (unsigned int i = 0; i < trajectory->runner->info.states; i++)
		if (fabs(trajectory->state[i]) > BLOWING_UP)
			return false;
	return !trajectory->error;
}

/* The last step's worst error, as a share of what is allowed. @scale holds the sizes so far. */
static double step_error(const struct trajectory *engine, const struct trajectory *reference,
			 const double *before, double *scale)
{
	const struct runner *runner = engine->runner;
	const struct hrpinn_info *info = &runner->info;
	double worst = 0;

	for (unsigned int i = 0; i < info->states; i++) {
		const struct plant_signal *signal = &runner->signal[i];
		double exact = reference->state[i];

		scale[i] = fmax(scale[i], fmax(distance(signal, exact, before[i]), info->step));
		worst = fmax(worst, distance(signal, engine->state[i], exact) /
					    (TOLERANCE * scale[i] + ROUNDING * fabs(before[i])));
	}
	for (unsigned int i = info->states; i < info->states + info->outputs; i++) {
		double exact = reference->rows[i];

		scale[i] = fmax(scale[i], fmax(fabs(exact), 1));
		worst = fmax(worst, fabs(engine->rows[i] - exact) / (TOLERANCE * scale[i]));
	}
	return worst;
}

static int compare_steps(struct check *check)
{
	double before[HRPINN_MAX_STATES], scale[MAX_COLUMNS] = {}, worst = 0;
	struct trajectory engine, reference;
	uint64_t worst_step = 0;
	int ret;

	start_stepwise(&engine, check->user, check);
	start_stepwise(&reference, check->reference, check);
	for (;;) {
		double error;

		memcpy(before, engine.state, sizeof(before));
		memcpy(reference.state, before, sizeof(before));
		if (!trajectory_next(&engine) || !trajectory_next(&reference))
			break;
		if (!is_tame(&engine) && !is_tame(&reference))
			break;
		error = engine.error || reference.error ?
				INFINITY :
				step_error(&engine, &reference, before, scale);
		if (error > worst) {
			worst = error;
			worst_step = MAX(engine.total.steps, reference.total.steps);
		}
	}
	add(check, "reference", json_string(worst <= 1 ? "agrees" : "differs"));
	add(check, "steps_compared", json_integer((json_int_t)engine.total.steps));
	add(check, "worst_share_of_tolerance", report_number(worst));
	add(check, "worst_step", json_integer((json_int_t)worst_step));
	if (worst > 1)
		check->failure = "the engine and the reference differ";
	ret = finish(&engine);
	return finish(&reference) ?: ret;
}

/*
 * The largest gap between the states of two free rollouts, as a share of how far that
 * state travels in the first. Infinite if only one blows up, or each at its own step.
 */
static int trajectory_gap(const struct check *check, struct runner *first, struct runner *second,
			  double *worst, uint64_t *blow_up)
{
	double gap[HRPINN_MAX_STATES] = {}, low[HRPINN_MAX_STATES], high[HRPINN_MAX_STATES];
	struct trajectory a, b;
	int ret;

	start_stepwise(&a, first, check);
	start_stepwise(&b, second, check);
	memcpy(low, a.state, sizeof(low));
	memcpy(high, a.state, sizeof(high));
	while (trajectory_next(&a) && trajectory_next(&b) && !a.error && !b.error) {
		for (unsigned int i = 0; i < first->info.states; i++) {
			gap[i] = fmax(gap[i], distance(&first->signal[i], a.state[i], b.state[i]));
			low[i] = fmin(low[i], a.state[i]);
			high[i] = fmax(high[i], a.state[i]);
		}
	}
	*worst = a.error == b.error ? 0 : INFINITY;
	for (unsigned int i = 0; i < first->info.states; i++)
		if (gap[i] > 0)
			*worst = fmax(*worst,
				      gap[i] / (high[i] - low[i] + ROUNDING * fabs(high[i])));
	*blow_up = a.error ? a.total.steps + 1 : 0;
	ret = finish(&a);
	return finish(&b) ?: ret;
}

static int compare_trajectories(struct check *check)
{
	const struct runner *reference = check->reference;
	struct runner *halved __autoclose = runner_reopen(reference, BACKEND_REFERENCE);
	uint64_t blow_up;
	double gap;
	int ret;

	ret = trajectory_gap(check, check->user, check->reference, &gap, &blow_up);
	if (ret)
		return ret;
	add(check, "trajectory_gap", report_number(gap));
	if (blow_up)
		add(check, "blows_up_at_step", json_integer((json_int_t)blow_up));

	halved->model->plant->substeps *= 2;
	ret = trajectory_gap(check, check->reference, halved, &gap, &blow_up);
	add(check, "half_step_gap", report_number(gap));
	add(check, "halving_changes_trajectory", json_boolean(gap > VISIBLE_CHANGE));
	if (!ret && gap > VISIBLE_CHANGE)
		cli_note(
			"halving the step changes the trajectory: use more substeps or a higher order, %s",
			reference->model->net ?
				"and train again, since the network has learned this step" :
				"unless the plant is chaotic");
	return ret;
}

static int compare(struct check *check)
{
	int ret = compare_kernel(check);

	if (ret)
		return ret;
	if (!check->user->model) {
		add(check, "reference", json_string("not checked: it needs the model's file"));
		return runner_lacks_device() ?
			       fail(ENODEV,
				    "%s: nothing to compare with: neither the model's file nor the kernel",
				    check->user->source) :
			       0;
	}
	check->reference = runner_reopen(check->user, BACKEND_REFERENCE);
	ret = compare_steps(check);
	if (!ret && check->user->info.states)
		ret = compare_trajectories(check);
	runner_close(check->reference);
	return ret;
}

static int verify(int argc, char **argv)
{
	struct runner_options how = { .backend = BACKEND_USER };
	struct scenario_options given = {};
	struct check check = { .steps = -1 };
	bool json = false;
	const struct cli_option options[] = {
		OPT_STATE(&given),
		OPT_INTEGER("steps", &check.steps, "N", 1, MAX_STEPS,
			    "steps to compare (default: 1000, or all of --inputs)"),
		OPT_INPUTS(&given),
		OPT_COMPILE(&how),
		OPT_JSON(&json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct runner *user __autoclose = runner_open(words.value[0], &how);
	int ret;

	if (!user)
		return -EINVAL;
	check.user = user;
	check.report = json_object();
	ret = prepare(&check, &given) ?: compare(&check);
	scenario_release(&check.scenario);
	if (ret) {
		json_decref(check.report);
		return ret;
	}
	add(&check, "passed", json_boolean(!check.failure));
	report_print(stdout, check.report, json);
	return check.failure ? fail(EDOM, "%s: %s", user->source, check.failure) : 0;
}

COMMAND(verify, "verify", "compare the kernel, the in-process engine and the reference");
