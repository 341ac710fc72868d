// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <unistd.h>

#include "hrpinnctl/common/source.h"
#include "model/hrpinn_native.h"

/* The names of those signals that have all of @flags. */
static json_t *names_of(const struct hrpinn_variable *signal, unsigned int count, uint32_t flags)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < count; i++)
		if ((signal[i].flags & flags) == flags)
			json_array_append_new(names, report_text(signal[i].name));
	return names;
}

static json_t *describe_ports(const struct hrpinn_model *model, enum hrpinn_variable_kind kind)
{
	uint32_t count;
	struct hrpinn_variable *port __autofree = hrpinn_model_variables(model, kind, &count);
	json_t *rows = json_array();

	for (uint32_t i = 0; i < count; i++) {
		json_t *row = json_pack("{so, so, so}", "name", report_text(port[i].name), "offset",
					report_number(port[i].offset), "scale",
					report_number(port[i].scale));

		if (kind == HRPINN_NETWORK_INPUTS) {
			report_add_number(row, "trained_from", port[i].low);
			report_add_number(row, "trained_to", port[i].high);
		}
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *describe_parameters(const struct hrpinn_variable *parameter, uint32_t count)
{
	json_t *rows = json_array();

	for (; count--; parameter++) {
		json_t *row = json_pack("{so, so, sb}", "name", report_text(parameter->name),
					"value", report_number(parameter->value), "trainable",
					parameter->flags & HRPINN_VARIABLE_TRAINABLE);

		if (parameter->flags & HRPINN_VARIABLE_TUNABLE)
			json_object_set_new(row, "tunable", json_true());
		if (parameter->flags & HRPINN_VARIABLE_BOUNDED) {
			report_add_number(row, "from", parameter->low);
			report_add_number(row, "to", parameter->high);
		}
		json_array_append_new(rows, row);
	}
	return rows;
}

static void add_unless_empty(json_t *report, const char *key, json_t *value)
{
	if (json_array_size(value) || json_object_size(value))
		json_object_set(report, key, value);
	json_decref(value);
}

static json_t *describe_plant(const struct hrpinn_runner *runner,
			      const struct hrpinn_model_info *plant)
{
	const struct hrpinn_variable *state = hrpinn_runner_signals(runner);
	uint32_t states = hrpinn_runner_info(runner)->states, count;
	struct hrpinn_variable *parameters __autofree =
		hrpinn_model_variables(hrpinn_runner_model(runner), HRPINN_PARAMETERS, &count);
	json_t *report = json_pack("{ss, si, ss}", "integrator", plant->integrator, "substeps",
				   plant->substeps, "inputs",
				   plant->interpolates ? "interpolated" : "held");

	add_unless_empty(report, "advanced_second",
			 names_of(state, states, HRPINN_VARIABLE_POSITION));
	add_unless_empty(report, "discrete", names_of(state, states, HRPINN_VARIABLE_DISCRETE));
	json_object_set_new(report, "parameters", describe_parameters(parameters, count));
	return report;
}

static void describe_model(json_t *report, const struct hrpinn_runner *runner)
{
	const struct hrpinn_model *model = hrpinn_runner_model(runner);
	struct hrpinn_model_info info;
	double tolerance;
	const char *method = hrpinn_runner_method(runner, &tolerance);

	hrpinn_model_info(model, &info);
	report_add_number(report, "compiler_tolerance", tolerance);
	json_object_set_new(report, "method", json_string(method));
	if (info.has_plant)
		json_object_set_new(report, "plant", describe_plant(runner, &info));
	add_unless_empty(report, "network_inputs", describe_ports(model, HRPINN_NETWORK_INPUTS));
	add_unless_empty(report, "network_outputs", describe_ports(model, HRPINN_NETWORK_OUTPUTS));
}

static json_t *describe_start(const struct hrpinn_runner *runner)
{
	const struct hrpinn_variable *state = hrpinn_runner_signals(runner);
	json_t *start = json_object();

	for (uint32_t i = 0; i < hrpinn_runner_info(runner)->states; i++)
		if (state[i].value)
			report_add_number(start, state[i].name, state[i].value);
	return start;
}

static json_t *describe_tunables(const struct hrpinn_runner *runner)
{
	uint32_t count;
	struct hrpinn_variable *parameter __autofree = hrpinn_runner_parameters(runner, &count);
	json_t *values = json_object();

	for (uint32_t i = 0; i < count; i++)
		if (parameter[i].flags & HRPINN_VARIABLE_TUNABLE)
			report_add_number(values, parameter[i].name, parameter[i].value);
	return values;
}

/* A kept program is described from a copy in this process, which has no name and is interpreted. */
static struct hrpinn_info identity_of(const struct hrpinn_runner *runner)
{
	const char *source = hrpinn_runner_origin(runner);
	bool named = !hrpinn_runner_model(runner) && access(source, F_OK);
	struct hrpinn *kept = named ? hrpinn_open_name(source, HRPINN_BACKEND_KERNEL) : NULL;
	struct hrpinn_info identity = kept ? *hrpinn_info(kept) : *hrpinn_runner_info(runner);

	hrpinn_close(kept);
	return identity;
}

static void describe_native(json_t *report, const struct hrpinn *program, bool native)
{
	double gain = native ? 0 : hrpinn_native_gain(program);

	json_object_set_new(report, "native", json_boolean(native));
	if (gain > 0)
		report_add_number(report, "native_gain_estimate", rint(gain * 10) / 10);
}

static json_t *describe(const struct hrpinn_runner *runner)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	const struct hrpinn_variable *state = hrpinn_runner_signals(runner);
	const struct hrpinn_variable *input = state + info->states;
	const struct hrpinn_info identity = identity_of(runner);
	json_t *report = json_object();

	if (identity.name[0])
		json_object_update_new(report,
				       json_pack("{so, sI, sI}", "name", report_text(identity.name),
						 "id", (json_int_t)identity.id, "owner",
						 (json_int_t)identity.owner));
	json_object_update_new(
		report, json_pack("{so, sI, so, so, so, so}", "shape", report_text(info->summary),
				  "parameters", (json_int_t)info->parameters, "states",
				  names_of(state, info->states, 0), "inputs",
				  names_of(input, info->inputs, 0), "outputs",
				  names_of(input + info->inputs, info->outputs, 0), "step_s",
				  info->step ? report_number(info->step) : json_null()));
	add_unless_empty(report, "start", describe_start(runner));
	add_unless_empty(report, "tunable", describe_tunables(runner));
	if (info->history)
		report_add_count(report, "delay_line_samples", info->history);
	json_object_update_new(report,
			       json_pack("{si, si, si, so}", "program_bytes", info->size, "ops",
					 info->ops, "worst_case_cost_cycles", info->cost,
					 "compiler_error", report_number(info->error)));
	describe_native(report, hrpinn_runner_program(runner), identity.native);
	if (hrpinn_runner_model(runner))
		describe_model(report, runner);
	return report;
}

static int info(int argc, char **argv)
{
	struct source_options how = { .runner.backend = HRPINN_RUN_USER };
	bool json = false;
	const struct cli_option options[] = {
		OPT_SET(&how), OPT_COMPILE(&how), OPT_JSON(&json), {}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct hrpinn_runner *runner __autoclose = source_open(words.value[0], &how);

	if (!runner)
		return -EINVAL;
	if (hrpinn_runner_check_step(runner, NULL, NULL))
		cli_note("%s", hrpinn_error());
	report_print(stdout, describe(runner), json);
	return 0;
}

COMMAND(info, "info", "describe a model or a loaded program");
