// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/common/measurements.h"
#include "hrpinnctl/linearize_observer.h"

#define DEFAULT_NOISE 1
#define DEFAULT_PROCESS_NOISE 0.1 /* of the smallest measurement noise */
#define DEFAULT_PERSISTENCE 10

struct design {
	const struct hrpinn_runner *runner;
	const struct hrpinn_linear *linear;
	double *noise, *process_noise;
	struct hrpinn_kalman *kalman;
	struct hrpinn_loop_observer observer;
	struct hrpinn_loop_alarm alarm;
};

static void read_noise(struct design *design, const struct observer_words *words)
{
	const struct hrpinn_linear *linear = design->linear;
	double least = INFINITY;

	design->noise =
		control_deviations("--noise", words->noise, linear->y, linear->measurements);
	for (uint32_t j = 0; j < linear->measurements; j++) {
		if (isnan(design->noise[j]))
			design->noise[j] = DEFAULT_NOISE;
		least = fmin(least, design->noise[j]);
	}
	design->process_noise = control_deviations("--process-noise", words->process_noise,
						   linear->x, linear->plant_states);
	for (uint32_t i = 0; i < linear->plant_states; i++)
		if (isnan(design->process_noise[i]))
			design->process_noise[i] =
				words->process_noise ? 0 : DEFAULT_PROCESS_NOISE * least;
}

/* The place of measurement @j among the runner's signals. */
static unsigned int signal_of(const struct design *design, uint32_t j)
{
	const struct hrpinn_variable *signal = hrpinn_runner_signals(design->runner);
	unsigned int i = 0;

	while (strcmp(signal[i].name, design->linear->y[j].name) != 0)
		i++;
	return i;
}

static int fill_observer(struct design *design)
{
	uint32_t n = design->linear->plant_states, p = design->linear->measurements;
	struct hrpinn_loop_observer *observer = &design->observer;

	if (n > ARRAY_SIZE(observer->gain) || p > HRPINN_LOOP_MAX_MEASUREMENTS)
		return fail(
			E2BIG,
			"an observer of fixed gain has at most %zu states and %d measurements; \"hrpinnctl loop --measure\" takes more",
			ARRAY_SIZE(observer->gain), HRPINN_LOOP_MAX_MEASUREMENTS);
	observer->measurements = p;
	for (uint32_t j = 0; j < p; j++) {
		unsigned int signal = signal_of(design, j);

		observer->column[j] = signal < n ? signal : signal - design->linear->inputs;
		observer->scale[j] = design->kalman->spread[j];
		for (uint32_t i = 0; i < n; i++)
			observer->gain[i][j] = design->kalman->gain[i * p + j];
	}
	return 0;
}

static int replay_data(struct design *design, const struct scenario_options *given)
{
	struct hrpinn_runner *runner __autoclose =
		hrpinn_runner_reopen(design->runner, HRPINN_RUN_USER);
	struct scenario data __release_scenario = {};
	int ret = runner ? measurements_read(&data, runner, given, &design->observer) : -EINVAL;

	if (ret)
		return ret;
	measurements_start(&data, runner, &design->observer);
	ret = hrpinn_loop_calibrate_alarm(hrpinn_runner_program(runner), &design->observer,
					  &(struct hrpinn_loop_recording){ data.state, data.inputs,
									   data.measured,
									   data.rows },
					  design->kalman->decay, &design->alarm);
	if (!ret && design->alarm.raised_while_settling)
		cli_note(
			"the alarm was up while the observer settled: start a loop from a better --state, or ignore its first %llu rows",
			(unsigned long long)design->alarm.settling + design->observer.persistence);
	return ret ? fail_in(ret, "%s", given->inputs) : 0;
}

static int set_alarm(struct design *design, const struct observer_words *words,
		     const struct scenario_options *point)
{
	const struct scenario_options given = { .state = point->state,
						.inputs = words->data,
						.ignore_time = point->ignore_time };
	int ret;

	if (!words->data && isnan(words->threshold))
		return 0;
	design->observer.persistence = words->persistence ?: DEFAULT_PERSISTENCE;
	ret = words->data ? replay_data(design, &given) : 0;
	design->observer.threshold = isnan(words->threshold) ? design->alarm.threshold :
							       words->threshold;
	return ret;
}

static int write_observer(const struct design *design, const char *path)
{
	const struct hrpinn_loop_observer *observer = &design->observer;
	const struct hrpinn_linear *linear = design->linear;
	char *text __autofree = NULL;
	size_t size;
	FILE *stream = must_have(open_memstream(&text, &size));

	fprintf(stream, "hrpinn-observer 1\nstep %.12g\nstates", linear->step);
	for (uint32_t i = 0; i < linear->plant_states; i++)
		fprintf(stream, " %s", linear->x[i].name);
	for (uint32_t j = 0; j < observer->measurements; j++) {
		fprintf(stream, "\nmeasure %s scale %.17g gain", linear->y[j].name,
			observer->scale[j]);
		for (uint32_t i = 0; i < linear->plant_states; i++)
			fprintf(stream, " %.17g", observer->gain[i][j]);
	}
	fprintf(stream, "\nthreshold %.17g\npersistence %u%s\n", observer->threshold,
		observer->persistence, observer->persistence ? "" : " # no alarm");
	return fclose(stream) ? fail(errno, "%s: %m", path) : file_write(path, text, size);
}

static json_t *observer_report(const struct design *design, bool json)
{
	const struct hrpinn_loop_observer *observer = &design->observer;
	const struct hrpinn_loop_alarm *alarm = &design->alarm;
	const struct hrpinn_linear *linear = design->linear;
	const struct hrpinn_kalman *kalman = design->kalman;
	uint32_t n = linear->plant_states, p = linear->measurements;
	json_t *report = json_pack(
		"{so,so,so,sf,so,so}", "noise", report_by_name(linear->y, p, design->noise),
		"process_noise", report_by_name(linear->x, n, design->process_noise), "gain",
		report_matrix(kalman->gain, linear->x, n, linear->y, p, json), "slowest_pole",
		kalman->decay, "time_constant_s", report_number(-linear->step / log(kalman->decay)),
		"scale",
		report_by_name(linear->y, p, alarm->rows ? observer->scale : kalman->spread));

	if (alarm->rows)
		json_object_set_new(report, "replay",
				    json_pack("{sI,sI,sf,sf}", "rows", (json_int_t)alarm->rows,
					      "settling_rows", (json_int_t)alarm->settling,
					      "sustained_level", alarm->sustained,
					      "suggested_threshold", alarm->threshold));
	if (observer->persistence)
		json_object_update_new(report,
				       json_pack("{sf,si}", "threshold", observer->threshold,
						 "persistence", observer->persistence));
	return report;
}

int observer_design(const struct hrpinn_runner *runner, const struct hrpinn_linear *linear,
		    const struct observer_words *words, const struct scenario_options *point,
		    bool json, json_t **report)
{
	struct design *design __autofree = NEW(struct design, 1);
	bool for_a_loop = words->path || words->data;
	int ret = 0;

	design->runner = runner;
	design->linear = linear;
	read_noise(design, words);
	design->kalman = hrpinn_kalman_design(linear, design->process_noise, design->noise);
	if (!design->kalman && for_a_loop)
		ret = -errno;
	else if (!design->kalman)
		cli_note("%s", hrpinn_error());
	else if (design->kalman->decay == 1)
		cli_note(
			"some error never decays here: a state is not seen in the measurements, or has no process noise");

	if (design->kalman) {
		ret = for_a_loop ? fill_observer(design) : 0;
		ret = ret ?: set_alarm(design, words, point);
		if (!ret && words->path)
			ret = write_observer(design, words->path);
		if (!ret)
			*report = observer_report(design, json);
	}
	free(design->kalman);
	free(design->noise);
	free(design->process_noise);
	return ret;
}
