// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl linearize */
#include <math.h>
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/alarm.h"
#include "model/linear.h"

#define DEFAULT_NOISE 1
#define DEFAULT_PROCESS_NOISE 0.1 /* of the smallest measurement noise */
#define DEFAULT_PERSISTENCE 10

_Static_assert(HRPINN_LOOP_MAX_MEASUREMENTS <= LINEAR_MAX, "a matrix holds the measurements");

struct request {
	struct scenario_options point;
	const char *measure, *noise, *process_noise, *data, *output;
	double threshold;
	long persistence;
};

struct design {
	const struct runner *runner;
	struct scenario point;
	struct plant_signal measured[HRPINN_LOOP_MAX_MEASUREMENTS];
	double input[PLANT_MAX_INPUTS];
	double noise[HRPINN_LOOP_MAX_MEASUREMENTS], process_noise[HRPINN_MAX_STATES];
	struct linear linear;
	struct kalman kalman;
	bool has_gain;
	struct hrpinn_loop_observer observer;
	struct alarm_evidence evidence;
};

static void add_measurement(struct design *design, unsigned int column)
{
	struct hrpinn_loop_observer *observer = &design->observer;
	const struct plant_signal *signal = measured_signal(design->runner, column);

	for (unsigned int j = 0; j < observer->measurements; j++)
		if (observer->column[j] == column)
			cli_usage_error("--measure: %s is given twice", signal->name);
	if (observer->measurements == HRPINN_LOOP_MAX_MEASUREMENTS)
		cli_usage_error("--measure: expected at most %d names",
				HRPINN_LOOP_MAX_MEASUREMENTS);
	design->measured[observer->measurements] = *signal;
	observer->column[observer->measurements++] = column;
}

static void choose_measurements(struct design *design, const char *list)
{
	const struct hrpinn_info *info = &design->runner->info;
	const char *names[HRPINN_MAX_STATES + PLANT_MAX_OUTPUTS];
	unsigned int count = info->states + info->outputs, column;
	char *copy __autofree = list ? xstrdup(list) : NULL, *rest = copy;

	for (column = 0; column < count; column++) {
		names[column] = measured_signal(design->runner, column)->name;
		if (!list && (!info->outputs || column >= info->states))
			add_measurement(design, column);
	}
	for (const char *name; (name = strsep(&rest, ","));) {
		name += strspn(name, " ");
		for (column = 0; column < count && strcmp(name, names[column]) != 0; column++)
			;
		if (column == count)
			cli_usage_error(
				"--measure: no state or output \"%s\"; the nearest is \"%s\"", name,
				nearest_name(name, names, count));
		add_measurement(design, column);
	}
}

/* One number stands for all signals. What a list of names leaves out is @otherwise. */
static void read_deviations(const char *option, const char *text, const struct plant_signal *signal,
			    int count, double otherwise, double *values)
{
	if (text && parse_number(text, &otherwise))
		text = NULL;
	scenario_parse_list(option, signal, count, text, values);
	for (int i = 0; i < count; i++) {
		if (isnan(values[i]))
			values[i] = otherwise;
		if (values[i] < 0)
			cli_usage_error("%s: found %g, expected a standard deviation", option,
					values[i]);
	}
}

static void read_noise(struct design *design, const struct request *request)
{
	int count = (int)design->observer.measurements;
	double least = INFINITY;

	read_deviations("--noise", request->noise, design->measured, count, DEFAULT_NOISE,
			design->noise);
	for (int j = 0; j < count; j++)
		least = fmin(least, design->noise[j]);
	if (least == 0)
		cli_usage_error("--noise: found 0, expected more: no sensor is exact");
	read_deviations("--process-noise", request->process_noise, design->runner->signal,
			(int)design->runner->info.states,
			request->process_noise ? 0 : DEFAULT_PROCESS_NOISE * least,
			design->process_noise);
}

static int find_gain(struct design *design)
{
	struct hrpinn_loop_observer *observer = &design->observer;
	const struct kalman *kalman = &design->kalman;
	int ret =
		kalman_gain(&design->linear, design->process_noise, design->noise, &design->kalman);

	if (ret)
		return ret;
	design->has_gain = true;
	if (kalman->decay == 1)
		cli_note(
			"some error never decays here: a state is not seen in the measurements, or has no process noise");
	for (unsigned int j = 0; j < observer->measurements; j++) {
		observer->scale[j] = kalman->spread[j];
		for (int i = 0; i < kalman->gain.rows; i++)
			observer->gain[i][j] = kalman->gain.at[i][j];
	}
	return 0;
}

static int replay_data(struct design *design, const struct request *request)
{
	const struct scenario_options start = { .state = request->point.state,
						.ignore_time = request->point.ignore_time };
	struct runner *runner __autoclose = runner_reopen(design->runner, BACKEND_USER);
	struct replay replay;
	int ret;

	if (!runner)
		return -EINVAL;
	ret = replay_read(&replay, runner, &design->observer, &start, request->data);
	if (!ret) {
		replay_start_at_first_row(&replay);
		ret = alarm_calibrate(&replay, &design->observer, design->kalman.decay,
				      &design->evidence);
		ret = ret ? fail_in(ret, "%s", request->data) : 0;
	}
	replay_release(&replay);
	return ret;
}

static int set_alarm(struct design *design, const struct request *request)
{
	int ret;

	if (!request->data && isnan(request->threshold))
		return 0;
	design->observer.persistence = request->persistence ?: DEFAULT_PERSISTENCE;
	ret = request->data ? replay_data(design, request) : 0;
	design->observer.threshold = isnan(request->threshold) ? design->evidence.threshold :
								 request->threshold;
	return ret;
}

static int write_observer(const struct design *design, const char *path)
{
	const struct hrpinn_loop_observer *observer = &design->observer;
	const struct runner *runner = design->runner;
	char *text __autofree = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return fail(errno, "%s: %m", path);
	fprintf(stream, "hrpinn-observer 1\nstep %.12g\nstates", runner->info.step);
	for (unsigned int i = 0; i < runner->info.states; i++)
		fprintf(stream, " %s", runner->signal[i].name);
	for (unsigned int j = 0; j < observer->measurements; j++) {
		fprintf(stream, "\nmeasure %s scale %.17g gain", design->measured[j].name,
			observer->scale[j]);
		for (unsigned int i = 0; i < runner->info.states; i++)
			fprintf(stream, " %.17g", observer->gain[i][j]);
	}
	fprintf(stream, "\nthreshold %.17g\npersistence %u%s\n", observer->threshold,
		observer->persistence, observer->persistence ? "" : " # no alarm");
	return fclose(stream) ? fail(errno, "%s: %m", path) : file_write(path, text, size);
}

static json_t *named(const struct plant_signal *signal, size_t count, const double *values)
{
	json_t *object = json_object();

	for (size_t i = 0; i < count; i++)
		report_add_number(object, signal[i].name, values[i]);
	return object;
}

/* For a program, an array of rows; for a reader, a table with names along both sides. */
static json_t *matrix_report(const struct matrix *matrix, const struct plant_signal *row,
			     const struct plant_signal *column, bool json)
{
	json_t *rows = json_array();

	for (int i = 0; i < matrix->rows && (json || matrix->columns); i++) {
		json_t *entries = json ? json_array() : json_pack("{ss}", "", row[i].name);

		if (!json)
			json_object_update_new(entries,
					       named(column, matrix->columns, matrix->at[i]));
		for (int j = 0; json && j < matrix->columns; j++)
			json_array_append_new(entries, report_number(matrix->at[i][j]));
		json_array_append_new(rows, entries);
	}
	return rows;
}

static json_t *gain_report(const struct design *design, bool json)
{
	const struct hrpinn_loop_observer *observer = &design->observer;
	const struct plant_signal *state = design->runner->signal, *measured = design->measured;
	const struct alarm_evidence *evidence = &design->evidence;
	const struct hrpinn_info *info = &design->runner->info;
	size_t count = observer->measurements;
	double decay = design->kalman.decay;
	json_t *report = json_pack("{so,so,so,sf,so,so}", "noise",
				   named(measured, count, design->noise), "process_noise",
				   named(state, info->states, design->process_noise), "gain",
				   matrix_report(&design->kalman.gain, state, measured, json),
				   "slowest_pole", decay, "time_constant_s",
				   report_number(-info->step / log(decay)), "scale",
				   named(measured, count, observer->scale));

	if (evidence->rows)
		json_object_set_new(report, "replay",
				    json_pack("{sI,sI,sf,sf}", "rows", (json_int_t)evidence->rows,
					      "settling_rows", (json_int_t)evidence->settling,
					      "sustained_level", evidence->sustained,
					      "suggested_threshold", evidence->threshold));
	if (observer->persistence)
		json_object_update_new(report,
				       json_pack("{sf,si}", "threshold", observer->threshold,
						 "persistence", observer->persistence));
	return report;
}

static json_t *design_report(const struct design *design, bool json)
{
	const struct hrpinn_info *info = &design->runner->info;
	const struct plant_signal *state = design->runner->signal, *input = state + info->states;
	const struct linear *linear = &design->linear;

	return json_pack("{sf,so,so,so,so,so,so,so,s{so,so},so?}", "step_s", info->step, "state",
			 named(state, info->states, design->point.state), "inputs",
			 named(input, info->inputs, design->input), "rate",
			 named(state, info->states, linear->rate), "A",
			 matrix_report(&linear->a, state, state, json), "B",
			 matrix_report(&linear->b, state, input, json), "C",
			 matrix_report(&linear->c, design->measured, state, json), "D",
			 matrix_report(&linear->d, design->measured, input, json), "continuous",
			 "A", matrix_report(&linear->rate_a, state, state, json), "B",
			 matrix_report(&linear->rate_b, state, input, json), "observer",
			 design->has_gain ? gain_report(design, json) : NULL);
}

static int carry_out(struct design *design, const struct request *request, bool json)
{
	const struct runner *runner = design->runner;
	int ret;

	choose_measurements(design, request->measure);
	read_noise(design, request);
	for (unsigned int i = 0; i < runner->info.inputs; i++)
		design->input[i] = design->point.inputs[i];
	ret = linearize(runner->model, design->point.state, design->input, design->observer.column,
			(int)design->observer.measurements, &design->linear);
	if (ret)
		return fail_in(ret, "%s", runner->source);

	/* Whoever wants only the matrices gets them, with or without a gain. */
	ret = find_gain(design);
	if (ret && (request->output || request->data))
		return ret;
	if (ret)
		cli_note("%s", hrpinn_error());
	ret = set_alarm(design, request);
	if (!ret && request->output)
		ret = write_observer(design, request->output);
	if (!ret)
		report_print(stdout, design_report(design, json), json);
	return ret;
}

static int linearize_command(int argc, char **argv)
{
	const struct runner_options how = { .backend = BACKEND_REFERENCE };
	struct request request = { .threshold = NAN };
	bool json = false;
	const struct cli_option options[] = {
		OPT_STRING("state", &request.point.state, "LIST",
			   "the point: 1,0.5 in order, or x=1 with the others zero"),
		OPT_STRING("hold", &request.point.hold, "LIST", "the inputs there, likewise"),
		OPT_STRING(
			"measure", &request.measure, "NAMES",
			"the states and outputs that have sensors (default: the outputs, or else the states)"),
		OPT_STRING("noise", &request.noise, "LIST",
			   "each sensor's standard deviation, or one for all (default: 1)"),
		OPT_STRING(
			"process-noise", &request.process_noise, "LIST",
			"that of what disturbs each state in a step (default: a tenth of the least noise)"),
		OPT_STRING(
			"data", &request.data, "FILE",
			"CSV of the healthy plant's inputs and measurements, to set the alarm from"),
		OPT_FLAG("ignore-time", &request.point.ignore_time,
			 "do not check the file's time column against the step"),
		OPT_NUMBER(
			"threshold", &request.threshold, "LEVEL", 0, 1e30,
			"in standard deviations of the innovation (default: from --data, or no alarm)"),
		OPT_INTEGER(
			"persistence", &request.persistence, "N", 1, 1e9,
			"measurements in a row above the threshold that raise the alarm (default: 10)"),
		OPT_STRING("output,o", &request.output, "FILE", "write the observer, for a loop"),
		OPT_JSON(&json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct design *design __autofree = NEW(struct design, 1);
	struct runner *runner __autoclose = NULL;
	int ret;

	if (request.persistence && !request.data && isnan(request.threshold))
		cli_usage_error("--persistence needs --data or --threshold");
	if (!isnan(request.threshold) && !request.data && !request.noise)
		cli_usage_error("--threshold needs --data or --noise, which give it its unit");
	if (request.output && output_spares(request.output, words.value[0], request.data))
		return -EINVAL;
	runner = runner_open(words.value[0], &how);
	if (!runner)
		return -EINVAL;
	design->runner = runner;
	ret = runner_need_states(runner) ?: scenario_read(&design->point, runner, &request.point);
	ret = ret ?: carry_out(design, &request, json);
	scenario_release(&design->point);
	return ret;
}

COMMAND(linearize_command, "linearize", "give A, B, C and D at a point, and design an observer");
