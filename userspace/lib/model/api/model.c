// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The public model: reading one, and what it says of itself. */
#include <math.h>
#include <string.h>

#include "model/api/runner.h"

struct hrpinn_model *hrpinn_model_read(const char *path)
{
	LIBRARY_ENTRY(NULL);
	return model_wrap(model_read(path), path);
}

struct hrpinn_model *hrpinn_model_parse(const void *data, size_t size, const char *origin)
{
	LIBRARY_ENTRY(NULL);
	char *terminated __autofree = NULL;

	origin = origin ?: "the description";
	if (size > MODEL_MAX_FILE_SIZE) {
		hrpinn_error_set(EFBIG, "%s: found %zu bytes, expected at most %d", origin, size,
				 MODEL_MAX_FILE_SIZE);
		return NULL;
	}
	terminated = NEW(char, size + 1);
	if (size)
		memcpy(terminated, data, size);
	return model_wrap(model_parse(terminated, size, origin), origin);
}

struct hrpinn_model *hrpinn_model_copy(const struct hrpinn_model *model)
{
	LIBRARY_ENTRY(NULL);
	return model_wrap(model_copy(model->model), model->origin);
}

void hrpinn_model_free(struct hrpinn_model *model)
{
	if (!model)
		return;
	model_free(model->model);
	free(model->origin);
	free(model);
}

void hrpinn_model_info(const struct hrpinn_model *model, struct hrpinn_model_info *info)
{
	const struct plant *plant = model->model->plant;

	*info = (struct hrpinn_model_info){ .origin = model->origin,
					    .has_plant = plant,
					    .has_network = model->model->net };
	if (!plant)
		return;
	info->integrator = integrator_names[plant->integrator];
	info->step = plant->step;
	info->substeps = plant->substeps;
	info->untrained = plant->untrained;
	info->interpolates = plant->interpolate;
}

struct hrpinn_variable variable_named(const char *name)
{
	struct hrpinn_variable variable = { .low = -INFINITY, .high = INFINITY, .scale = 1 };

	snprintf(variable.name, sizeof(variable.name), "%s", name);
	return variable;
}

/* Without a declared start, a state starts as near to zero as its bounds allow. */
static void set_limits(struct hrpinn_variable *variable, uint32_t limit, double low, double high)
{
	variable->flags |= limit;
	variable->low = low;
	variable->high = high;
	if (limit == HRPINN_VARIABLE_BOUNDED)
		variable->value = fmin(fmax(variable->value, low), high);
}

struct hrpinn_variable variable_of_program(const struct hrpinn *program, unsigned int signal)
{
	struct hrpinn_variable variable;
	struct hrpinn_signal_info info;

	hrpinn_signal_info(program, signal, &info);
	variable = variable_named(info.name);
	variable.value = info.value;
	if (info.flags & HRPINN_IS_OPTIONAL)
		variable.flags |= HRPINN_VARIABLE_OPTIONAL;
	if (info.flags & HRPINN_IS_WRAPPED)
		set_limits(&variable, HRPINN_VARIABLE_WRAPS, info.low, info.high);
	else if (info.flags & HRPINN_IS_BOUNDED)
		set_limits(&variable, HRPINN_VARIABLE_BOUNDED, info.low, info.high);
	return variable;
}

int plant_named_states(const struct plant *plant)
{
	int count = 0;

	while (count < plant->states && !plant->state[count].hidden)
		count++;
	return count;
}

static struct hrpinn_variable describe_state(const struct plant *plant, int i, double start)
{
	const struct plant_signal *state = &plant->state[i];
	struct hrpinn_variable variable = variable_named(state->name);

	variable.value = start;
	if (state->limit == LIMIT_WRAP)
		set_limits(&variable, HRPINN_VARIABLE_WRAPS, state->low, state->high);
	else if (state->limit == LIMIT_BOUNDS)
		set_limits(&variable, HRPINN_VARIABLE_BOUNDED, state->low, state->high);
	if (state->discrete)
		variable.flags |= HRPINN_VARIABLE_DISCRETE;
	else if (plant->integrator == INTEGRATOR_SEMI_IMPLICIT && plant_is_position(plant, i))
		variable.flags |= HRPINN_VARIABLE_POSITION;
	return variable;
}

static struct hrpinn_variable describe_input(const struct plant_signal *input)
{
	struct hrpinn_variable variable = variable_named(input->name);

	if (input->flags & HRPINN_SIGNAL_OPTIONAL)
		variable.flags |= HRPINN_VARIABLE_OPTIONAL;
	return variable;
}

static struct hrpinn_variable describe_parameter(const struct plant_parameter *parameter)
{
	struct hrpinn_variable variable = variable_named(parameter->name);

	variable.value = parameter->value;
	variable.flags = (parameter->trainable ? HRPINN_VARIABLE_TRAINABLE : 0) |
			 (parameter->tunable ? HRPINN_VARIABLE_TUNABLE : 0);
	if (isfinite(parameter->low) || isfinite(parameter->high))
		set_limits(&variable, HRPINN_VARIABLE_BOUNDED, parameter->low, parameter->high);
	return variable;
}

static struct hrpinn_variable describe_port(const struct port *port)
{
	struct hrpinn_variable variable = variable_named(port->name);

	variable.low = port->low;
	variable.high = port->high;
	variable.offset = port->offset;
	variable.scale = port->scale;
	return variable;
}

static int count_of(const struct model *model, enum hrpinn_variable_kind kind)
{
	const struct plant *plant = model->plant;

	switch (kind) {
	case HRPINN_STATES:
		return plant ? plant_named_states(plant) : 0;
	case HRPINN_INPUTS:
		return plant->inputs;
	case HRPINN_OUTPUTS:
		return plant->outputs;
	case HRPINN_PARAMETERS:
		return plant ? plant->parameters : 0;
	case HRPINN_NETWORK_INPUTS:
		return model->net ? model->net->in : 0;
	case HRPINN_NETWORK_OUTPUTS:
		return model->net ? model->net->out : 0;
	}
	return 0;
}

static struct hrpinn_variable describe(const struct model *model, enum hrpinn_variable_kind kind,
				       int i, const double *start)
{
	switch (kind) {
	case HRPINN_STATES:
		return describe_state(model->plant, i, start[i]);
	case HRPINN_INPUTS:
		return describe_input(&model->plant->input[i]);
	case HRPINN_OUTPUTS:
		return variable_named(model->plant->output[i].name);
	case HRPINN_PARAMETERS:
		return describe_parameter(&model->plant->parameter[i]);
	case HRPINN_NETWORK_INPUTS:
		return describe_port(&model->in[i]);
	default:
		return describe_port(&model->out[i]);
	}
}

struct hrpinn_variable *hrpinn_model_variables(const struct hrpinn_model *model,
					       enum hrpinn_variable_kind kind, uint32_t *count)
{
	LIBRARY_ENTRY(NULL);
	const struct plant *plant = model->model->plant;
	double *start __autofree = NEW(double, plant ? plant->states : 0);
	struct hrpinn_variable *variables;

	if (!plant && kind == HRPINN_INPUTS)
		kind = HRPINN_NETWORK_INPUTS;
	if (!plant && kind == HRPINN_OUTPUTS)
		kind = HRPINN_NETWORK_OUTPUTS;
	if (plant && kind == HRPINN_STATES)
		plant_start(plant, start);
	*count = count_of(model->model, kind);
	variables = NEW(struct hrpinn_variable, *count + 1);
	for (uint32_t i = 0; i < *count; i++)
		variables[i] = describe(model->model, kind, (int)i, start);
	return variables;
}

int model_need_plant(const struct hrpinn_model *model)
{
	if (model->model->plant)
		return 0;
	return fail(EINVAL, "%s is a bare network, with no plant", model->origin);
}

int hrpinn_model_set_substeps(struct hrpinn_model *model, uint32_t substeps)
{
	int ret = model_need_plant(model);

	if (ret)
		return ret;
	if (substeps < 1 || substeps > PLANT_MAX_SUBSTEPS)
		return fail(EINVAL, "found %u substeps, expected 1 to %d", substeps,
			    PLANT_MAX_SUBSTEPS);
	model->model->plant->substeps = (int)substeps;
	return 0;
}

int model_need_text(const struct hrpinn_model *model)
{
	int ret = model_need_plant(model);

	if (ret || model->model->plant->text)
		return ret;
	return fail(
		EINVAL,
		"%s has been joined with a filter, a controller or Jacobians, and has no description; export it as a program",
		model->origin);
}

char *hrpinn_model_description(const struct hrpinn_model *model)
{
	LIBRARY_ENTRY(NULL);
	return model_need_text(model) ? NULL : plant_text(model->model->plant);
}
