// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sets parameters: a tunable one in its handle, and any other by compiling again. */
#include <string.h>

#include "model/api/runner.h"

static int find_parameter(const struct hrpinn_model *model, const char *name)
{
	return model_need_plant(model) ?: plant_find_parameter(model->model->plant, name);
}

int hrpinn_model_set(struct hrpinn_model *model, const char *name, double value)
{
	LIBRARY_ENTRY(-ENOMEM);
	int i = find_parameter(model, name);

	if (i < 0)
		return fail(EINVAL, "%s", hrpinn_error());
	if (plant_set_parameter(model->model->plant, i, value))
		return fail(EDOM, "%s", hrpinn_error());
	return 0;
}

static unsigned int first_tunable(const struct hrpinn_runner *runner)
{
	return runner->info.inputs + runner_row_width(runner);
}

struct hrpinn_variable *hrpinn_runner_parameters(const struct hrpinn_runner *runner,
						 uint32_t *count)
{
	LIBRARY_ENTRY(NULL);
	struct hrpinn_variable *tunables;

	if (runner->model)
		return hrpinn_model_variables(runner->model, HRPINN_PARAMETERS, count);
	*count = runner->info.tunables;
	tunables = NEW(struct hrpinn_variable, *count + 1);
	for (uint32_t i = 0; i < *count; i++) {
		tunables[i] = variable_of_program(runner->handle, first_tunable(runner) + i);
		tunables[i].flags |= HRPINN_VARIABLE_TUNABLE;
	}
	return tunables;
}

int runner_copy_tunables(struct hrpinn_runner *to, const struct hrpinn_runner *from)
{
	int ret = 0;

	to->tuned = from->tuned && to->handle;
	for (uint32_t i = 0; to->tuned && from->handle && i < from->info.tunables && !ret; i++) {
		struct hrpinn_signal_info info;

		hrpinn_signal_info(from->handle, first_tunable(from) + i, &info);
		ret = hrpinn_set(to->handle, &info.name, &info.value, 1);
	}
	return ret;
}

static bool are_tunable(const struct hrpinn_runner *runner, const char *const *names,
			unsigned int count)
{
	const struct plant *plant = runner->model->model->plant;

	for (unsigned int k = 0; k < count; k++) {
		int i = find_parameter(runner->model, names[k]);

		if (i < 0 || !plant->parameter[i].tunable ||
		    strcmp(plant->parameter[i].name, names[k]) != 0)
			return false;
	}
	return true;
}

/* What follows from the values: the model's own, where states start, and the step's check. */
static void follow_tunables(struct hrpinn_runner *runner, const char *const *names,
			    const double *values, unsigned int count)
{
	struct hrpinn_variable *states __autofree = NULL;
	uint32_t size;

	for (unsigned int k = 0; k < count; k++)
		hrpinn_model_set(runner->model, names[k], values[k]);
	states = must_have(hrpinn_model_variables(runner->model, HRPINN_STATES, &size));
	memcpy(runner->signal, states, runner->info.states * sizeof(*states));
	free(runner->checked);
	runner->checked = NULL;
}

static int set_in_handle(struct hrpinn_runner *runner, const char *const *names,
			 const double *values, unsigned int count)
{
	int ret = hrpinn_set(runner->handle, names, values, count);

	if (ret == -ENOENT)
		return fail(EINVAL, "%s: %s; others need the model's file", runner->origin,
			    hrpinn_error());
	if (ret)
		return ret;
	runner->tuned = true;
	if (runner->model)
		follow_tunables(runner, names, values, count);
	return 0;
}

int hrpinn_runner_set(struct hrpinn_runner *runner, const char *const *names, const double *values,
		      unsigned int count)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct hrpinn_runner *before __close_runner = NULL;
	struct hrpinn_model *model;
	bool in_place;
	int ret = 0;

	if (!count)
		return 0;
	in_place = !runner->model || (runner->info.step && are_tunable(runner, names, count));
	if (in_place && runner->handle)
		return set_in_handle(runner, names, values, count);

	model = must_have(hrpinn_model_copy(runner->model));
	for (unsigned int k = 0; k < count && !ret; k++)
		ret = hrpinn_model_set(model, names[k], values[k]);
	if (ret) {
		hrpinn_model_free(model);
		return ret;
	}
	/* As in a handle, a tunable parameter changes in the middle of a trajectory. */
	if (in_place) {
		before = must_have(hrpinn_runner_reopen(runner, HRPINN_RUN_REFERENCE));
		backend_copy_memory(before, runner);
	}
	ret = runner_rebuild(runner, model);
	if (!ret && before)
		backend_copy_memory(runner, before);
	return ret;
}
