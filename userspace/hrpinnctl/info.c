// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/runner.h"

static json_t *names_of(const struct plant_signal *signal, unsigned int count)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < count; i++)
		json_array_append_new(names, report_text(signal[i].name));
	return names;
}

static json_t *describe_ports(const struct port *port, int count, bool with_range)
{
	json_t *rows = json_array();

	for (int i = 0; i < count; i++) {
		json_t *row = json_pack("{so, so, so}", "name", report_text(port[i].name), "offset",
					report_number(port[i].offset), "scale",
					report_number(port[i].scale));

		if (with_range) {
			report_add_number(row, "trained_from", port[i].low);
			report_add_number(row, "trained_to", port[i].high);
		}
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *describe_plant(const struct plant *plant)
{
	json_t *report = json_pack("{ss, si, ss}", "integrator",
				   integrator_names[plant->integrator], "substeps", plant->substeps,
				   "inputs", input_mode_names[plant->interpolate]);
	json_t *parameters = json_array(), *positions = json_array();

	for (int i = 0; i < plant->states; i++)
		if (plant_is_position(plant, i))
			json_array_append_new(positions, json_string(plant->state[i].name));
	if (plant->integrator == INTEGRATOR_SEMI_IMPLICIT)
		json_object_set(report, "advanced_second", positions);
	json_decref(positions);
	for (int i = 0; i < plant->parameters; i++)
		json_array_append_new(parameters,
				      json_pack("{ss, so, sb}", "name", plant->parameter[i].name,
						"value", report_number(plant->parameter[i].value),
						"trainable", plant->parameter[i].trainable));
	json_object_set_new(report, "parameters", parameters);
	return report;
}

static void describe_model(json_t *report, const struct runner *runner)
{
	const struct model *model = runner->model;

	report_add_number(report, "compiler_tolerance", runner->program.tolerance);
	json_object_set_new(report, "method", json_string(runner->program.method));
	if (model->plant)
		json_object_set_new(report, "plant", describe_plant(model->plant));
	if (!model->net)
		return;
	json_object_set_new(report, "network_inputs",
			    describe_ports(model->in, model->net->in, true));
	json_object_set_new(report, "network_outputs",
			    describe_ports(model->out, model->net->out, false));
}

static json_t *describe(const struct runner *runner)
{
	const struct hrpinn_info *info = &runner->info;
	const struct plant_signal *input = runner->signal + info->states;
	json_t *report = json_object();

	if (info->name[0])
		json_object_update_new(
			report, json_pack("{so, sI, sI}", "name", report_text(info->name), "id",
					  (json_int_t)info->id, "owner", (json_int_t)info->owner));
	json_object_update_new(
		report, json_pack("{so, sI, so, so, so, so}", "shape", report_text(info->summary),
				  "parameters", (json_int_t)info->parameters, "states",
				  names_of(runner->signal, info->states), "inputs",
				  names_of(input, info->inputs), "outputs",
				  names_of(input + info->inputs, info->outputs), "step_s",
				  info->states ? report_number(info->step) : json_null()));
	json_object_update_new(report,
			       json_pack("{si, si, si, so}", "program_bytes", info->size, "ops",
					 info->ops, "worst_case_cost_cycles", info->cost,
					 "compiler_error", report_number(info->error)));
	if (runner->model)
		describe_model(report, runner);
	return report;
}

static int info(int argc, char **argv)
{
	struct runner_options how = { .backend = BACKEND_USER };
	bool json = false;
	const struct cli_option options[] = { OPT_COMPILE(&how), OPT_JSON(&json), {} };
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct runner *runner __autoclose = runner_open(words.value[0], &how);

	if (!runner)
		return -EINVAL;
	report_print(stdout, describe(runner), json);
	return 0;
}

COMMAND(info, "info", "describe a model or a loaded program");
