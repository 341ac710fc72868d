// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/common/scenario.h"
#include "uapi/hrpinn.h"

static json_t *describe_kernel(enum hrpinn_comparison kernel)
{
	if (kernel != HRPINN_NOT_COMPARED)
		return json_string(kernel == HRPINN_AGREES ? "identical to the in-process engine" :
							     "differs from the in-process engine");
	if (hrpinn_kernel_available())
		return json_string("not checked");
	return json_sprintf("not checked: cannot open " HRPINN_DEVICE ": %m");
}

static void describe_reference(json_t *report, const struct hrpinn_verification *verdict)
{
	static const char *const words[] = { "not checked", "agrees", "differs" };

	json_object_set_new(report, "reference", json_string(words[verdict->reference]));
	report_add_count(report, "steps_compared", verdict->steps_compared);
	report_add_number(report, "worst_share_of_tolerance", verdict->worst_share);
	report_add_count(report, "worst_step", verdict->worst_step);
	json_object_set_new(report, "left_trained_range",
			    json_boolean(verdict->left_trained_range));
	if (isnan(verdict->trajectory_gap))
		return;
	report_add_number(report, "trajectory_gap", verdict->trajectory_gap);
	if (verdict->blow_up_step)
		report_add_count(report, "blows_up_at_step", verdict->blow_up_step);
	report_add_number(report, "half_step_gap", verdict->half_step_gap);
	json_object_set_new(report, "halving_changes_trajectory",
			    json_boolean(verdict->halving_matters));
}

static json_t *describe(const struct hrpinn_runner *runner,
			const struct hrpinn_verification *verdict)
{
	json_t *report = json_pack("{so}", "kernel", describe_kernel(verdict->kernel));

	if (hrpinn_runner_model(runner))
		describe_reference(report, verdict);
	else
		json_object_set_new(report, "reference",
				    json_string("not checked: it needs the model's file"));
	json_object_set_new(report, "passed", json_boolean(!*verdict->failure));
	return report;
}

static void note_halving(const struct hrpinn_runner *runner)
{
	struct hrpinn_model_info model;

	hrpinn_model_info(hrpinn_runner_model(runner), &model);
	cli_note("halving the step changes the trajectory: use more substeps or a higher order, %s",
		 model.has_network ? "and train again, since the network has learned this step" :
				     "unless the plant is chaotic");
}

/* What the user does not give, the library chooses. */
static int prepare(const struct hrpinn_runner *runner, const struct scenario_options *given,
		   long steps, struct scenario *scenario, struct hrpinn_verify_options *options)
{
	int ret = 0;

	if (given->inputs || given->hold)
		ret = scenario_read(scenario, runner, given);
	else
		scenario->state = NEW(double, hrpinn_runner_info(runner)->states + 1);
	if (!ret && given->inputs)
		ret = scenario_steps(scenario, given, &steps);
	if (ret)
		return ret;
	scenario_typical_state(runner, given->state, scenario->state);
	*options = (struct hrpinn_verify_options){ .state = scenario->state,
						   .inputs = scenario->inputs,
						   .input_rows = scenario->rows,
						   .steps = steps < 0 ? 0 : MAX(steps, 1) };
	return 0;
}

static int verify(int argc, char **argv)
{
	struct source_options how = { .runner.backend = HRPINN_RUN_USER };
	struct scenario_options given = {};
	bool json = false;
	long steps = -1;
	const struct cli_option options[] = {
		OPT_STATE(&given),
		OPT_INTEGER("steps", &steps, "N", 1, 1000000,
			    "steps to compare (default: 1000, or all of --inputs)"),
		OPT_INPUTS(&given),
		OPT_SET(&how),
		OPT_COMPILE(&how),
		OPT_JSON(&json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct hrpinn_runner *runner __autoclose = source_open(words.value[0], &how);
	struct scenario scenario __release_scenario = {};
	struct hrpinn_verification verdict;
	struct hrpinn_verify_options plan;
	int ret;

	if (!runner)
		return -EINVAL;
	ret = prepare(runner, &given, steps, &scenario, &plan) ?:
		      hrpinn_runner_verify(runner, &plan, &cli_reporter, &verdict);
	if (ret)
		return ret;
	if (verdict.halving_matters && !*verdict.failure)
		note_halving(runner);
	report_print(stdout, describe(runner, &verdict), json);
	return *verdict.failure ? fail(EDOM, "%s: %s", words.value[0], verdict.failure) : 0;
}

COMMAND(verify, "verify", "compare the kernel, the in-process engine and the reference");
