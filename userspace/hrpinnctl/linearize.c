// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl linearize */
#include <math.h>
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/common/control.h"
#include "hrpinnctl/common/lines.h"
#include "hrpinnctl/common/scenario.h"
#include "hrpinnctl/linearize_observer.h"

#define MOST_SHOWN 256 /* states, of which the rows for past inputs are printed too */

/* As the user wrote them. */
struct regulator_words {
	const char *path, *command, *track, *state_weight, *input_weight, *integral, *low, *high;
};

struct request {
	struct source_options how;
	struct scenario_options point;
	struct observer_words observer;
	struct regulator_words regulator;
	const char *measure;
	bool json;
};

static bool wants_regulator(const struct regulator_words *words)
{
	return words->path || words->command || words->track || words->state_weight ||
	       words->input_weight || words->integral || words->low || words->high;
}

/* "x=1,y=2" gives "x,y". The caller frees it. */
static char *names_of(const char *list)
{
	char *names = xstrdup(list), *to = names;

	for (bool in_name = true; *list; list++) {
		in_name = *list == ',' || (in_name && *list != '=');
		if (in_name)
			*to++ = *list;
	}
	*to = '\0';
	return names;
}

static struct hrpinn_lqr *design_regulator(const struct hrpinn_runner *runner,
					   const struct request *request)
{
	const struct hrpinn_variable *signal = hrpinn_runner_signals(runner);
	const struct hrpinn_model *model = hrpinn_runner_model(runner);
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	const struct regulator_words *words = &request->regulator;
	char *track __autofree = words->track ? xstrdup(words->track) :
						names_of(words->integral ?: "");
	uint32_t m, p, n = info->states;
	struct hrpinn_variable *command __autofree =
		control_select(model, "--command", HRPINN_SELECT_INPUTS, words->command, &m);
	struct hrpinn_variable *tracked __autofree =
		control_select(model, "--track", HRPINN_SELECT_MEASURED, track, &p);
	double *point __autofree = NEW(double, n + info->inputs);
	double *q __autofree = control_figures("--state-weight", words->state_weight, signal, n);
	double *r __autofree = control_figures("--input-weight", words->input_weight, command, m);
	double *integral __autofree = control_figures("--integral", words->integral, tracked, p);
	double *low __autofree = control_figures("--low", words->low, command, m);
	double *high __autofree = control_figures("--high", words->high, command, m);

	scenario_parse_list("--state", signal, (int)n, request->point.state, point);
	scenario_parse_list("--hold", signal + n, (int)info->inputs, request->point.hold,
			    point + n);
	return hrpinn_lqr_design(model, &(struct hrpinn_lqr_options){
						.state = point,
						.inputs = point + n,
						.command = words->command,
						.track = track,
						.state_weight = q,
						.input_weight = r,
						.integral_weight = integral,
						.low = low,
						.high = high,
					});
}

static json_t *regulator_report(const struct hrpinn_lqr *lqr, bool json)
{
	json_t *errors = json_array();
	json_t *report = json_pack("{so,sf,so}", "gain",
				   report_matrix(lqr->gain, lqr->u, lqr->commands, lqr->e,
						 lqr->errors, json),
				   "slowest_pole", lqr->decay, "time_constant_s",
				   report_number(-lqr->linear->step / log(lqr->decay)));

	for (uint32_t k = 0; k < lqr->errors; k++)
		json_array_append_new(errors, report_text(lqr->e[k].name));
	if (json)
		json_object_set(report, "errors", errors);
	json_decref(errors);
	return report;
}

static json_t *linear_report(const struct hrpinn_linear *linear, bool json)
{
	uint32_t size = linear->states, n = linear->plant_states, m = linear->inputs;
	uint32_t rows = size > MOST_SHOWN ? n : size, p = linear->measurements;
	const struct hrpinn_variable *x = linear->x, *u = linear->u, *y = linear->y;

	if (rows < size)
		cli_note("A and B are shown without their %u rows that shift the past inputs along",
			 size - n);
	return json_pack("{sf,so,so,so,so,so,so,so,s{so,so}}", "step_s", linear->step, "state",
			 report_by_name(x, size, NULL), "inputs", report_by_name(u, m, NULL),
			 "rate", report_by_name(x, n, linear->rate), "A",
			 report_matrix(linear->A, x, rows, x, size, json), "B",
			 report_matrix(linear->B, x, rows, u, m, json), "C",
			 report_matrix(linear->C, y, p, x, size, json), "D",
			 report_matrix(linear->D, y, p, u, m, json), "continuous", "A",
			 report_matrix(linear->rate_A, x, n, x, n, json), "B",
			 report_matrix(linear->rate_B, x, n, u, m, json));
}

/* The point is the regulator's equilibrium, if there is one. */
static struct hrpinn_linear *linearize_at(const struct hrpinn_runner *runner,
					  const struct request *request,
					  const struct hrpinn_lqr *lqr)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	struct scenario point __release_scenario = {};

	if (lqr) {
		point.state = NEW(double, info->states);
		point.inputs = NEW(double, info->inputs);
		for (uint32_t i = 0; i < info->states; i++)
			point.state[i] = lqr->linear->x[i].value;
		for (uint32_t i = 0; i < info->inputs; i++)
			point.inputs[i] = lqr->linear->u[i].value;
	} else if (scenario_read(&point, runner, &request->point)) {
		return NULL;
	}
	return hrpinn_linearize(hrpinn_runner_model(runner), point.state, point.inputs,
				request->measure);
}

static int carry_out(const struct hrpinn_runner *runner, const struct request *request,
		     const struct hrpinn_lqr *lqr)
{
	struct hrpinn_linear *linear = linearize_at(runner, request, lqr);
	const char *path = request->regulator.path;
	json_t *observer = NULL, *report;
	int ret;

	if (!linear)
		return fail_in(-EDOM, "%s", hrpinn_runner_origin(runner));
	ret = observer_design(runner, linear, &request->observer, &request->point, request->json,
			      &observer);
	if (!ret && path)
		ret = file_write(path, lqr->description, strlen(lqr->description));
	if (!ret) {
		report = linear_report(linear, request->json);
		json_object_set(report, "observer", observer ?: json_null());
		if (lqr)
			json_object_set_new(report, "regulator",
					    regulator_report(lqr, request->json));
		report_print(stdout, report, request->json);
	}
	json_decref(observer);
	hrpinn_linear_free(linear);
	return ret;
}

static void check_usage(const struct request *request)
{
	const struct observer_words *observer = &request->observer;
	const struct regulator_words *regulator = &request->regulator;

	if (observer->persistence && !observer->data && isnan(observer->threshold))
		cli_usage_error("--persistence needs --data or --threshold");
	if (!isnan(observer->threshold) && !observer->data && !observer->noise)
		cli_usage_error("--threshold needs --data or --noise, which give it its unit");
	if (regulator->integral && !regulator->track && !strchr(regulator->integral, '='))
		cli_usage_error("--integral needs --track, or names as in speed=10");
	if (observer->path && regulator->path && !strcmp(observer->path, regulator->path))
		cli_usage_error("--output and --controller name the same file");
}

static int linearize(int argc, char **argv)
{
	struct request request = { .how.runner.backend = HRPINN_RUN_REFERENCE,
				   .observer.threshold = NAN };
	struct regulator_words *regulator = &request.regulator;
	struct observer_words *observer = &request.observer;
	const struct cli_option options[] = {
		OPT_STRING(
			"state", &request.point.state, "LIST",
			"the point: 1,0.5 in order, or x=1 with the others as declared, or zero"),
		OPT_STRING("hold", &request.point.hold, "LIST", "the inputs there, likewise"),
		OPT_SET(&request.how),
		OPT_STRING(
			"measure", &request.measure, "NAMES",
			"the states and outputs that have sensors (default: the outputs, or else the states)"),
		OPT_STRING("noise", &observer->noise, "LIST",
			   "each sensor's standard deviation, or one for all (default: 1)"),
		OPT_STRING(
			"process-noise", &observer->process_noise, "LIST",
			"that of what disturbs each state in a step (default: a tenth of the least noise)"),
		OPT_STRING(
			"data", &observer->data, "FILE",
			"CSV of the healthy plant's inputs and measurements, to set the alarm from"),
		OPT_FLAG("ignore-time", &request.point.ignore_time,
			 "do not check the file's time column against the step"),
		OPT_LINES,
		OPT_NUMBER(
			"threshold", &observer->threshold, "LEVEL", 0, 1e30,
			"in standard deviations of the innovation (default: from --data, or no alarm)"),
		OPT_INTEGER(
			"persistence", &observer->persistence, "N", 1, 1e9,
			"measurements in a row above the threshold that raise the alarm (default: 10)"),
		OPT_STRING("output,o", &observer->path, "FILE", "write the observer, for a loop"),
		OPT_STRING(
			"controller", &regulator->path, "FILE",
			"write an LQR as a description; what the point leaves out makes it an equilibrium"),
		OPT_STRING("state-weight", &regulator->state_weight, "LIST",
			   "the LQR's weight on each state's square, or one for all (default: 1)"),
		OPT_STRING("input-weight", &regulator->input_weight, "LIST",
			   "that on each command's (default: 1)"),
		OPT_STRING("command", &regulator->command, "NAMES",
			   "the inputs that it drives (default: all)"),
		OPT_STRING("track", &regulator->track, "NAMES",
			   "states and outputs that get a set point, such as speed_target"),
		OPT_STRING(
			"integral", &regulator->integral, "LIST",
			"add integral action, with this weight on each tracked error's integral"),
		OPT_STRING("low", &regulator->low, "LIST", "the least value of each command"),
		OPT_STRING("high", &regulator->high, "LIST", "the greatest"),
		OPT_JSON(&request.json),
		{}
	};
	const char *source = cli_parse(argc, argv, "MODEL", options).value[0];
	struct hrpinn_runner *runner __autoclose = NULL;
	struct hrpinn_lqr *lqr = NULL;
	uint32_t count;
	int ret;

	check_usage(&request);
	runner = source_open(source, &request.how);
	if (!runner || source_need_states(runner) ||
	    control_need_plant(hrpinn_runner_model(runner)))
		return -EINVAL;
	if (output_guard(observer->path, OUTPUT_OBSERVER, source, observer->data) ||
	    output_guard(regulator->path, OUTPUT_DESCRIPTION, source, observer->data))
		return -EINVAL;
	free(control_select(hrpinn_runner_model(runner), "--measure", HRPINN_SELECT_MEASURED,
			    request.measure, &count));
	if (wants_regulator(regulator)) {
		lqr = design_regulator(runner, &request);
		if (!lqr)
			return fail_in(-EDOM, "%s", source);
	}
	ret = carry_out(runner, &request, lqr);
	hrpinn_lqr_free(lqr);
	return ret;
}

COMMAND(linearize, "linearize", "give A, B, C and D at a point, and design an observer or an LQR");
