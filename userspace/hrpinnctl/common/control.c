// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/common/control.h"
#include "hrpinnctl/common/scenario.h"

struct hrpinn_variable *control_select(const struct hrpinn_model *model, const char *option,
				       enum hrpinn_selection among, const char *names,
				       uint32_t *count)
{
	struct hrpinn_variable *chosen = hrpinn_model_select(model, among, names, count);

	if (!chosen)
		cli_usage_error("%s: %s", option, hrpinn_error());
	return chosen;
}

double *control_figures(const char *option, const char *text, const struct hrpinn_variable *signal,
			uint32_t count)
{
	double *values = NEW(double, count + 1), all;

	if (text && parse_number(text, &all))
		for (uint32_t i = 0; i < count; i++)
			values[i] = all;
	else
		scenario_parse_list(option, signal, (int)count, text, values);
	return values;
}

double *control_deviations(const char *option, const char *text,
			   const struct hrpinn_variable *signal, uint32_t count)
{
	double *values = control_figures(option, text, signal, count);

	for (uint32_t i = 0; i < count; i++) {
		if (values[i] < 0)
			cli_usage_error("%s: found %g, expected a standard deviation", option,
					values[i]);
		if (values[i] == 0 && !strcmp(option, "--noise"))
			cli_usage_error("--noise: found 0, expected more: no sensor is exact");
	}
	return values;
}

json_t *report_by_name(const struct hrpinn_variable *signal, size_t count, const double *values)
{
	json_t *object = json_object();

	for (size_t i = 0; i < count; i++)
		report_add_number(object, signal[i].name, values ? values[i] : signal[i].value);
	return object;
}

json_t *report_matrix(const double *entry, const struct hrpinn_variable *row, size_t rows,
		      const struct hrpinn_variable *column, size_t columns, bool json)
{
	json_t *matrix = json_array();

	for (size_t i = 0; i < rows && (json || columns); i++, entry += columns) {
		json_t *entries = json ? json_array() : json_pack("{ss}", "", row[i].name);

		if (!json)
			json_object_update_new(entries, report_by_name(column, columns, entry));
		for (size_t j = 0; json && j < columns; j++)
			json_array_append_new(entries, report_number(entry[j]));
		json_array_append_new(matrix, entries);
	}
	return matrix;
}

/* Appends @more, which it frees, to *@list. */
static void extend(struct hrpinn_variable **list, uint32_t *count, struct hrpinn_variable *more,
		   uint32_t added)
{
	*list = xreallocarray(*list, *count + added + 1, sizeof(*more));
	memcpy(*list + *count, must_have(more), added * sizeof(*more));
	*count += added;
	free(more);
}

int control_need_plant(const struct hrpinn_model *model)
{
	uint32_t count;
	struct hrpinn_variable *any __autofree =
		hrpinn_model_select(model, HRPINN_SELECT_INPUTS, NULL, &count);

	return any ? 0 : -EINVAL;
}

/* A list in order may be for the plant's states alone, without the parameters after them. */
static double *state_figures(double *(*read)(const char *, const char *,
					     const struct hrpinn_variable *, uint32_t),
			     const char *option, const char *text,
			     const struct filter_request *request, uint32_t parameters)
{
	uint32_t items = 1, count = request->states;
	double *values;

	for (const char *c = text; c && *c; c++)
		items += *c == ',';
	if (text && !strchr(text, '=') && (items == 1 || items == count - parameters))
		count -= parameters;
	values = xreallocarray(read(option, text, request->state, count), request->states + 1,
			       sizeof(*values));
	while (count < request->states)
		values[count++] = NAN;
	return values;
}

static double *read_point(const char *option, const char *text,
			  const struct hrpinn_variable *signal, uint32_t count)
{
	double *values = NEW(double, count + 1);

	scenario_parse_list(option, signal, (int)count, text, values);
	return values;
}

int filter_request_read(struct filter_request *request, const struct hrpinn_model *model,
			const struct filter_words *words, const char *start)
{
	struct hrpinn_variable *estimated;
	uint32_t extra;

	if (control_need_plant(model))
		return -EINVAL;
	request->measured = control_select(model, "--measure", HRPINN_SELECT_MEASURED,
					   words->measure, &request->measurements);
	request->state = hrpinn_model_variables(model, HRPINN_STATES, &request->states);
	estimated = control_select(model, "--estimate", HRPINN_SELECT_PARAMETERS, words->estimate,
				   &extra);
	extend(&request->state, &request->states, estimated, extra);

	request->noise = control_deviations("--noise", words->noise, request->measured,
					    request->measurements);
	request->process_noise = state_figures(control_deviations, "--process-noise",
					       words->process_noise, request, extra);
	request->start_sd =
		state_figures(control_deviations, "--state-sd", words->state_sd, request, extra);
	request->start = state_figures(read_point, start, words->guess, request, extra);
	request->options = (struct hrpinn_filter_options){
		.measure = words->measure,
		.estimate = words->estimate,
		.dead_reckon = words->dead_reckon,
		.noise = request->noise,
		.process_noise = words->process_noise ? request->process_noise : NULL,
		.start = request->start,
		.start_sd = words->state_sd ? request->start_sd : NULL,
		.gate = words->gate,
		.threshold = words->threshold,
		.divergence = words->divergence,
		.persistence = words->persistence,
		.iterations = words->iterations,
	};
	return 0;
}

void filter_request_release(struct filter_request *request)
{
	free(request->state);
	free(request->measured);
	free(request->noise);
	free(request->process_noise);
	free(request->start);
	free(request->start_sd);
}

/* A long name has been cut short to make room for @suffix. */
int filter_output(const struct hrpinn_runner *runner, const char *name, const char *suffix)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	const struct hrpinn_variable *output = hrpinn_runner_signals(runner) + info->states +
					       info->inputs;
	char *wanted __autofree = xasprintf("%.*s%s",
					    (int)(HRPINN_SIGNAL_NAME_SIZE - 1 - strlen(suffix)),
					    name, suffix);

	for (uint32_t j = 0; j < info->outputs; j++)
		if (!strcmp(output[j].name, wanted))
			return (int)j;
	return -1;
}

int control_check_model(const struct hrpinn_model *model, const double *state, const double *inputs)
{
	const struct source_options how = { .runner.backend = HRPINN_RUN_REFERENCE };
	struct hrpinn_runner *runner __autoclose = source_create(model, &how);

	if (!runner)
		return -EINVAL;
	return hrpinn_runner_info(runner)->states ?
		       hrpinn_runner_check_step(runner, state, inputs) :
		       0;
}

static void check_usage(const struct control_options *control)
{
	const struct filter_words *words = &control->filter;

	if (!words->measure &&
	    (words->noise || words->process_noise || words->guess || words->state_sd ||
	     words->estimate || words->dead_reckon || words->gate || words->threshold ||
	     words->divergence || words->persistence || words->iterations))
		cli_usage_error("the filter's options need --measure");
	if (words->measure && !words->noise)
		cli_usage_error(
			"--measure needs --noise; \"hrpinnctl estimate --tune\" finds it from a recording");
	if (!control->controller && (control->true_plant || control->true_settings.count ||
				     control->sensor_noise || control->fade))
		cli_usage_error("the closed loop's options need --controller");
	if (control->simulate && words->measure && !control->controller)
		cli_usage_error(
			"--measure needs --controller here; \"hrpinnctl estimate\" runs a filter alone");
	if (control->jacobians && (words->measure || control->controller))
		cli_usage_error("--jacobians goes with neither --measure nor --controller");
}

bool control_wanted(const struct control_options *control)
{
	check_usage(control);
	return control->controller || control->filter.measure || control->jacobians;
}

/* Without a filter, the controller's sensors are any of the plant's states and outputs. */
static double *read_sensor_noise(const struct hrpinn_model *model, const char *text,
				 const struct filter_request *filter)
{
	struct hrpinn_variable *signal __autofree = NULL, *outputs;
	uint32_t count, more;

	if (filter->measured)
		return control_deviations("--sensor-noise", text, filter->measured,
					  filter->measurements);
	signal = hrpinn_model_variables(model, HRPINN_STATES, &count);
	outputs = hrpinn_model_variables(model, HRPINN_OUTPUTS, &more);
	extend(&signal, &count, outputs, more);
	return control_deviations("--sensor-noise", text, signal, count);
}

static struct hrpinn_model *closed_loop(const struct hrpinn_model *model,
					const struct hrpinn_model *controller,
					const struct control_options *control,
					const struct filter_request *filter)
{
	struct hrpinn_model *plant __autofree_model = NULL;
	double *noise __autofree = NULL;

	if (control->true_plant || control->true_settings.count) {
		plant = control->true_plant ? hrpinn_model_read(control->true_plant) :
					      hrpinn_model_copy(model);
		if (!plant || source_set(&plant, 1, "--true-set", &control->true_settings) ||
		    (control->true_plant && control_check_model(plant, NULL, NULL)))
			return NULL;
	}
	if (control->sensor_noise)
		noise = read_sensor_noise(model, control->sensor_noise, filter);
	return hrpinn_model_with_controller(model, controller,
					    &(struct hrpinn_controller_options){
						    .filter = filter->measured ? &filter->options :
										 NULL,
						    .fade = control->fade,
						    .simulate = control->simulate,
						    .plant = plant,
						    .sensor_noise = noise,
						    .seed = control->seed,
					    });
}

struct hrpinn_model *control_read(const char *path, const struct source_options *how,
				  const struct control_options *control)
{
	struct hrpinn_model *model __autofree_model = NULL, *controller __autofree_model = NULL;
	struct filter_request filter __release_filter = {};

	if (!control_wanted(control))
		return source_read(path, how);
	model = hrpinn_model_read(path);
	if (!model || control_need_plant(model))
		return NULL;
	controller = control->controller ? hrpinn_model_read(control->controller) : NULL;
	if (control->controller && !controller)
		return NULL;
	if (source_set((struct hrpinn_model *[]){ model, controller }, controller ? 2 : 1, "--set",
		       &how->settings) ||
	    control_check_model(model, NULL, NULL) ||
	    (controller && control_check_model(controller, NULL, NULL)))
		return NULL;
	if (control->jacobians)
		return hrpinn_model_with_jacobians(model);
	if (control->filter.measure &&
	    filter_request_read(&filter, model, &control->filter, "--guess"))
		return NULL;
	return controller ? closed_loop(model, controller, control, &filter) :
			    hrpinn_model_with_filter(model, &filter.options);
}

struct hrpinn_runner *control_open(const char *source, const struct source_options *how,
				   const struct control_options *control)
{
	struct hrpinn_model *model __autofree_model = NULL;

	if (!control_wanted(control))
		return source_open(source, how);
	model = control_read(source, how, control);
	return source_create(model, how);
}
