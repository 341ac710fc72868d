// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl estimate */
#include <math.h>
#include <string.h>

#include "support/output.h"
#include "support/table/timebase.h"
#include "support/table/writer.h"
#include "hrpinnctl/common/control.h"
#include "hrpinnctl/common/lines.h"
#include "hrpinnctl/common/rows.h"
#include "hrpinnctl/common/scenario.h"
#include "hrpinnctl/estimate_plot.h"

#define BLOCK 20000 /* steps in memory at a time; --tune sees the first block */
#define JITTER 0.3 /* of a step: how far from one a row's time may be */
#define LONGEST_GAP 1e6 /* steps */

struct request {
	struct filter_words filter;
	struct source_options how;
	struct strings columns;
	const char *hold, *plot;
	bool tune, ignore_time, quiet, json;
};

/**
 * struct log - a recording, as samples for the filter
 * @rows: the file
 * @binding: the inputs, the measurements, then the model's other signals
 * @timebase: gives each row's time
 * @inputs: their number
 * @width: of a sample
 * @held: each input's constant, or NaN if the file gives it
 * @next: the row that was read last
 * @due: its step
 * @step: the step of the next sample
 * @count: rows read
 * @ended: there are no more
 */
struct log {
	struct rows *rows;
	struct binding *binding;
	struct timebase timebase;
	uint32_t inputs, width;
	double *held, *next;
	uint64_t due, step, count;
	bool ended;
};

struct estimation {
	const struct request *request;
	struct hrpinn_model *model;
	struct filter_request filter;
	struct hrpinn_variable *input, *output;
	uint32_t outputs;
	struct log log;
	struct hrpinn_runner *runner;
	struct table_writer writer;
	struct time_axis axis;
	struct estimate_plot *plot;
	double *sample, *state, *row, *last;
	bool *recorded; /* for each sample: it is a row of the file, and fills no gap */
	size_t samples;
	uint64_t first; /* the step of sample 0 */
	uint64_t printed, alarms, *taken; /* the last counts the samples of each sensor */
	double nis, first_alarm;
	bool out_of_range;
};

static void choose_columns(const struct strings *words, struct binding *binding, uint32_t count)
{
	for (int k = 0; k < words->count; k++) {
		const char *word = words->value[k], *equals = strchr(word, '=');
		char *name __autofree = xasprintf("%.*s", (int)strcspn(word, "="), word);
		uint32_t i = 0;

		while (i < count && strcmp(binding[i].name, cli_signal_name(name)) != 0)
			i++;
		if (!equals || i == count)
			cli_usage_error(
				"--column: found \"%s\", expected an input or a measurement, = and a heading",
				word);
		binding[i].choice = equals + 1;
	}
}

static int open_log(struct estimation *e, const char *path, double step)
{
	const struct filter_request *filter = &e->filter;
	struct log *log = &e->log;
	int count = 0, ret;

	log->width = log->inputs + filter->measurements;
	log->held = NEW(double, log->inputs + 1);
	log->next = NEW(double, log->width);
	log->binding = NEW(struct binding, log->width + filter->states + e->outputs);
	scenario_parse_list("--hold", e->input, (int)log->inputs, e->request->hold, log->held);
	for (uint32_t i = 0; i < log->inputs; i++)
		log->binding[count++] = (struct binding){ .name = e->input[i].name,
							  .optional = !isnan(log->held[i]) };
	for (uint32_t j = 0; j < filter->measurements; j++)
		log->binding[count++].name = filter->measured[j].name;
	for (uint32_t i = 0; i < filter->states + e->outputs; i++) {
		const char *name = i < filter->states ? filter->state[i].name :
							e->output[i - filter->states].name;
		bool listed = false;

		for (uint32_t j = 0; j < filter->measurements; j++)
			listed |= !strcmp(name, filter->measured[j].name);
		if (!listed)
			log->binding[count++] = (struct binding){ .name = name, .optional = true };
	}
	choose_columns(&e->request->columns, log->binding, log->width);

	log->timebase = (struct timebase){ .step = step, .ignore = e->request->ignore_time };
	log->rows = lines_open(path);
	if (!log->rows)
		return -EINVAL;
	ret = columns_bind(log->rows, log->binding, count) ?:
		      timebase_find(&log->timebase, log->rows, log->binding, count);
	/* Their columns must be there, but their cells may be empty. */
	for (uint32_t i = 0; i < log->width; i++)
		log->binding[i].optional = true;
	return ret;
}

static int place_row(struct log *log, double seconds)
{
	double steps = seconds / log->timebase.step, due = round(steps);

	if (fabs(steps - due) > JITTER || due < (double)log->step)
		return fail(
			EINVAL,
			"%s: line %zu: the time is %.9g s after the first row's; expected each row a whole number of the model's steps of %.9g s after the one before",
			rows_path(log->rows), rows_line(log->rows), seconds, log->timebase.step);
	if (due - (double)log->step > LONGEST_GAP)
		return fail(EINVAL,
			    "%s: line %zu: found a gap of %.0f steps; expected at most %.0f",
			    rows_path(log->rows), rows_line(log->rows), due - (double)log->step,
			    LONGEST_GAP);
	log->due = (uint64_t)due;
	return 0;
}

static int read_row(struct log *log)
{
	int ret = rows_next(log->rows);
	double seconds;

	if (ret == -ENODATA && log->count) {
		cli_note("%s; that row is left out", hrpinn_error());
		ret = 0;
	}
	log->ended = ret <= 0;
	if (!ret && !log->count)
		return fail(EINVAL, "%s: found no rows of numbers", rows_path(log->rows));
	if (ret <= 0)
		return ret;
	ret = timebase_next(&log->timebase, log->rows, &seconds) ?: place_row(log, seconds);
	for (uint32_t i = 0; i < log->width && !ret; i++) {
		if (i < log->inputs && !isnan(log->held[i]))
			log->next[i] = log->held[i];
		else
			ret = rows_read_signal(log->rows, &log->binding[i], &log->next[i]);
		if (!ret && i < log->inputs && !log->count && isnan(log->next[i]))
			ret = fail(EINVAL, "%s: line %zu: the first row has no value of %s",
				   rows_path(log->rows), rows_line(log->rows),
				   log->binding[i].name);
	}
	log->count++;
	return ret;
}

/* Where the file has no value, an input is held and a measurement is missing. */
static int fill_block(struct estimation *e)
{
	struct log *log = &e->log;
	int ret = 0;

	while (!ret && !log->ended && e->samples < BLOCK) {
		double *sample = e->sample + e->samples * log->width;
		bool recorded = log->step++ == log->due;

		for (uint32_t i = 0; i < log->width; i++) {
			sample[i] = recorded ? log->next[i] : NAN;
			if (i < log->inputs && isnan(sample[i]))
				sample[i] = (sample - log->width)[i];
		}
		e->recorded[e->samples++] = recorded;
		if (recorded)
			ret = read_row(log);
	}
	return ret;
}

static double time_of(const struct estimation *e, uint64_t step)
{
	return e->axis.start + (double)step * e->axis.step;
}

static void put_names(struct estimation *e)
{
	const struct hrpinn_info *info = hrpinn_runner_info(e->runner);
	const struct hrpinn_variable *given = hrpinn_runner_signals(e->runner) + info->states +
					      info->inputs;

	table_put_text(&e->writer, "t");
	for (uint32_t i = 0; i < info->outputs; i++)
		table_put_text(&e->writer, i < info->states ? e->filter.state[i].name :
					   i < info->states + e->outputs ?
							      e->output[i - info->states].name :
							      given[i].name);
	table_end_row(&e->writer);
}

/* @value is the filter's outputs, which end in nis and alarm. Only estimates need every digit. */
static void put_row(struct estimation *e, size_t k, const double *value, uint32_t count)
{
	const double *measured = e->sample + k * e->log.width + e->log.inputs;
	uint32_t estimates = e->filter.states + e->outputs;

	table_put_time(&e->writer, &e->axis, e->first + k);
	table_put_doubles(&e->writer, value, estimates);
	for (uint32_t i = estimates; i < count; i++)
		table_put_floats(&e->writer, &(float){ (float)value[i] }, 1);
	table_end_row(&e->writer);

	for (uint32_t j = 0; j < e->filter.measurements; j++)
		e->taken[j] += !isnan(measured[j]);
	e->nis += value[count - 2];
	if (value[count - 1] > 0 && !e->alarms++)
		e->first_alarm = time_of(e, e->first + k);
	e->printed++;
	memcpy(e->last, value, count * sizeof(*value));
	if (e->plot)
		estimate_plot_add(e->plot, time_of(e, e->first + k), value, measured);
}

/* A rollout ends before its last sample's step, so that sample begins the next block. */
static int run_block(struct estimation *e)
{
	const struct hrpinn_info *info = hrpinn_runner_info(e->runner);
	const struct hrpinn_rollout_double rollout = {
		.state = e->state,
		.steps = e->samples - 1,
		.inputs = e->sample,
		.input_rows = e->samples,
		.rows = e->row,
		.every = 1,
		.flags = HRPINN_CHECK_RANGE | (e->first ? HRPINN_CONTINUE : HRPINN_FIRST_ROW),
	};
	size_t width = info->states + info->outputs, k = e->first > 0;
	struct hrpinn_result result;
	int ret = hrpinn_rollout_double(hrpinn_runner_program(e->runner), &rollout, &result);

	for (uint64_t row = 0; row < result.rows; row++, k++)
		if (e->recorded[k])
			put_row(e, k, e->row + row * width + info->states, info->outputs);
	e->out_of_range |= result.out_of_range;
	if (ret == -ERANGE)
		return fail(
			ERANGE,
			"the filter diverged at t = %.12g s: a sensor stayed far from its prediction, or the estimate is no longer finite. Check the model, the start and the noise figures",
			time_of(e, e->first + k));
	memmove(e->sample, e->sample + rollout.steps * e->log.width, e->log.width * sizeof(double));
	e->first += rollout.steps;
	e->samples = 1;
	return ret ?: table_writer_finish(&e->writer);
}

static int make_filter(struct estimation *e)
{
	struct filter_request *filter = &e->filter;
	struct hrpinn_model *derived __autofree_model = NULL;
	const struct hrpinn_info *info;

	if (e->request->tune) {
		int ret = hrpinn_filter_tune(e->model, &filter->options, e->sample, e->samples,
					     filter->noise, filter->process_noise, &cli_reporter);

		cli_progress_end();
		if (ret)
			return ret;
		filter->options.process_noise = filter->process_noise;
	}
	derived = hrpinn_model_with_filter(e->model, &filter->options);
	e->runner = source_create(derived, &e->request->how);
	if (!e->runner)
		return -EINVAL;
	info = hrpinn_runner_info(e->runner);
	e->state = NEW(double, info->states);
	e->last = NEW(double, info->outputs);
	e->row = NEW(double, (size_t)BLOCK *(info->states + info->outputs));
	hrpinn_start_state(hrpinn_runner_program(e->runner), e->state);
	if (e->request->plot)
		e->plot = estimate_plot_create(e->runner, filter);
	return control_check_model(e->model, e->state, e->sample);
}

/* As the options spell it, in three digits. */
static json_t *figures_text(const struct hrpinn_variable *signal, uint32_t count,
			    const double *value)
{
	char *text __autofree = xstrdup("");

	for (uint32_t i = 0; i < count; i++) {
		char *shorter __autofree = text;

		text = xasprintf("%s%s%s=%.3g", shorter, i ? "," : "", signal[i].name, value[i]);
	}
	return report_text(text);
}

/* The four samples of a quaternion make three. */
static uint64_t count_innovations(const struct estimation *e)
{
	uint64_t count = 0;

	for (uint32_t j = 0; j < e->filter.measurements; j++)
		if (filter_output(e->runner, e->filter.measured[j].name, "_innovation") >= 0)
			count += e->taken[j];
	return count;
}

static int check_sensors(const struct estimation *e)
{
	for (uint32_t j = 0; j < e->filter.measurements; j++)
		if (!e->taken[j])
			return fail(EINVAL, "%s: found no sample of %s, so it corrected nothing",
				    rows_path(e->log.rows), e->filter.measured[j].name);
	return 0;
}

static json_t *summarise(const struct estimation *e)
{
	const struct filter_request *filter = &e->filter;
	json_t *report = json_object();

	report_add_count(report, "rows", e->printed);
	report_add_count(report, "steps_without_a_row", e->log.step - e->log.count);
	report_add_number(report, "mean_nis_per_sample", e->nis / (double)count_innovations(e));
	report_add_count(report, "alarms", e->alarms);
	if (e->alarms)
		report_add_number(report, "first_alarm_s", e->first_alarm);
	json_object_set_new(report, "left_trained_range", json_boolean(e->out_of_range));
	json_object_set_new(report, "last_estimate",
			    report_by_name(filter->state, filter->states, e->last));
	if (!e->request->tune)
		return report;
	json_object_set_new(report, "noise",
			    figures_text(filter->measured, filter->measurements, filter->noise));
	json_object_set_new(report, "process_noise",
			    figures_text(filter->state, filter->states, filter->process_noise));
	return report;
}

static int run_all(struct estimation *e)
{
	int read, ret;

	e->sample = NEW(double, (size_t)BLOCK * e->log.width);
	e->recorded = NEW(bool, BLOCK);
	e->taken = NEW(uint64_t, e->filter.measurements);
	ret = read_row(&e->log) ?: fill_block(e);
	ret = ret ?: make_filter(e);
	if (ret)
		return ret;
	e->axis = time_axis_of(e->log.timebase.start, e->log.timebase.step);
	put_names(e);
	ret = run_block(e);
	while (!ret && !e->log.ended) {
		read = cli_interrupted() ? fail(EINTR, "interrupted") : fill_block(e);
		ret = run_block(e) ?: read;
	}

	if (e->out_of_range && (e->request->quiet || !e->request->json))
		source_note_range(e->runner);
	if (!e->request->quiet && e->printed)
		report_print(stderr, summarise(e), e->request->json);
	/* The way to a divergence is worth seeing too. */
	if (e->plot && e->printed && (!ret || ret == -ERANGE))
		ret = estimate_plot_write(e->plot, e->request->plot) ?: ret;
	return ret ?: check_sensors(e);
}

static int estimate_file(struct estimation *e, const char *model, const char *data)
{
	struct hrpinn_model_info info;

	e->model = source_read(model, &e->request->how);
	if (!e->model || filter_request_read(&e->filter, e->model, &e->request->filter, "--state"))
		return -EINVAL;
	hrpinn_model_info(e->model, &info);
	e->input = hrpinn_model_variables(e->model, HRPINN_INPUTS, &e->log.inputs);
	e->output = hrpinn_model_variables(e->model, HRPINN_OUTPUTS, &e->outputs);
	cli_catch_interrupts();
	return open_log(e, data, info.step) ?: run_all(e);
}

static void estimation_release(struct estimation *e)
{
	estimate_plot_free(e->plot);
	hrpinn_runner_close(e->runner);
	hrpinn_model_free(e->model);
	filter_request_release(&e->filter);
	rows_close(e->log.rows);
	free(e->log.binding);
	free(e->log.held);
	free(e->log.next);
	free(e->input);
	free(e->output);
	free(e->sample);
	free(e->recorded);
	free(e->taken);
	free(e->state);
	free(e->row);
	free(e->last);
}

static int estimate(int argc, char **argv)
{
	struct request request = { .how.runner.backend = HRPINN_RUN_USER };
	const struct cli_option options[] = {
		OPT_FILTER(&request.filter),
		OPT_STRING(
			"state", &request.filter.guess, "LIST",
			"the first estimate: 1,0.5 in order, or x=1 with the others as declared"),
		OPT_FLAG(
			"tune", &request.tune,
			"choose the noise figures that are not given, from the first 20,000 steps"),
		OPT_STRING("hold", &request.hold, "LIST", "constant inputs, which need no column"),
		OPT_STRINGS("column,c", &request.columns, "NAME=HEADING",
			    "take a signal from another column; may be repeated"),
		OPT_FLAG("ignore-time", &request.ignore_time,
			 "take each row as one step, whatever its time"),
		OPT_LINES,
		OPT_SET(&request.how),
		OPT_COMPILE(&request.how),
		OPT_STRING("plot", &request.plot, "FILE", "draw the estimates: .png, .svg or .pdf"),
		OPT_FLAG("quiet,q", &request.quiet, "print no summary"),
		OPT_FLAG("json", &request.json, "print the summary, on stderr, as JSON"),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL DATA", options);
	struct estimation e __attribute__((cleanup(estimation_release))) = {
		.request = &request,
		.writer.stream = stdout,
	};

	if (!request.filter.noise && !request.tune)
		cli_usage_error("expected --noise, or --tune to find it from the recording");
	if (request.plot &&
	    (output_guard(request.plot, OUTPUT_PICTURE, words.value[0], words.value[1]) ||
	     plot_check(request.plot)))
		return -EINVAL;
	return estimate_file(&e, words.value[0], words.value[1]);
}

COMMAND(estimate, "estimate", "run an extended Kalman filter over a recording");
