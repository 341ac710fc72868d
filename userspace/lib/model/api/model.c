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

static struct hrpinn_variable describe_state(const struct plant *plant, int i)
{
	const struct plant_signal *state = &plant->state[i];
	struct hrpinn_variable variable = variable_named(state->name);

	if (state->limit == LIMIT_BOUNDS || state->limit == LIMIT_WRAP) {
		variable.flags = state->limit == LIMIT_WRAP ? HRPINN_VARIABLE_WRAPS :
							      HRPINN_VARIABLE_BOUNDED;
		variable.low = state->low;
		variable.high = state->high;
	}
	if (state->limit == LIMIT_BOUNDS)
		variable.value = fmin(fmax(0, state->low), state->high);
	if (plant->integrator == INTEGRATOR_SEMI_IMPLICIT && plant_is_position(plant, i))
		variable.flags |= HRPINN_VARIABLE_POSITION;
	return variable;
}

static struct hrpinn_variable describe_parameter(const struct plant_parameter *parameter)
{
	struct hrpinn_variable variable = variable_named(parameter->name);

	variable.value = parameter->value;
	if (parameter->trainable)
		variable.flags |= HRPINN_VARIABLE_TRAINABLE;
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
		return plant ? plant->states : 0;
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
				       int i)
{
	switch (kind) {
	case HRPINN_STATES:
		return describe_state(model->plant, i);
	case HRPINN_INPUTS:
		return variable_named(model->plant->input[i].name);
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
	struct hrpinn_variable *variables;

	if (!model->model->plant && kind == HRPINN_INPUTS)
		kind = HRPINN_NETWORK_INPUTS;
	if (!model->model->plant && kind == HRPINN_OUTPUTS)
		kind = HRPINN_NETWORK_OUTPUTS;
	*count = count_of(model->model, kind);
	variables = NEW(struct hrpinn_variable, *count + 1);
	for (uint32_t i = 0; i < *count; i++)
		variables[i] = describe(model->model, kind, (int)i);
	return variables;
}

int model_need_plant(const struct hrpinn_model *model)
{
	if (model->model->plant)
		return 0;
	return fail(EINVAL, "%s is a bare network, with no plant", model->origin);
}

static int find_parameter(const struct hrpinn_model *model, const char *name)
{
	const struct plant *plant = model->model->plant;
	const char **names __autofree = NULL;

	if (!plant || !plant->parameters)
		return fail(ENOENT, "%s has no parameters", model->origin);
	names = NEW(const char *, plant->parameters);
	for (int i = 0; i < plant->parameters; i++) {
		names[i] = plant->parameter[i].name;
		if (!strcmp(names[i], name))
			return i;
	}
	return fail(ENOENT, "%s has no parameter \"%s\"; the nearest is \"%s\"", model->origin,
		    name, nearest_name(name, names, plant->parameters));
}

int hrpinn_model_set(struct hrpinn_model *model, const char *name, double value)
{
	LIBRARY_ENTRY(-ENOMEM);
	int i = find_parameter(model, name);
	struct hrpinn_variable parameter;

	if (i < 0)
		return i;
	parameter = describe_parameter(&model->model->plant->parameter[i]);
	if (!isfinite(value))
		return fail(EDOM, "parameter %s: found %g, expected a finite number", name, value);
	if (value < parameter.low || value > parameter.high)
		return fail(EDOM, "parameter %s: found %.15g, expected %.15g to %.15g", name, value,
			    parameter.low, parameter.high);
	model->model->plant->parameter[i].value = value;
	return 0;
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

char *hrpinn_model_description(const struct hrpinn_model *model)
{
	LIBRARY_ENTRY(NULL);
	return model_need_plant(model) ? NULL : plant_text(model->model->plant);
}
