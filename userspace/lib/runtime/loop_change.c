// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Changes a loop's program and its tunable parameters. */
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/handle.h"
#include "runtime/loop.h"

/**
 * struct hrpinn_tuning - the parameters of a loop's program
 * @header: a copy of the program's, with its signals
 * @values: the present ones
 * @was_set: for each, whether hrpinn_loop_set() gave that value
 * @settings: room to set each of them once
 */
struct hrpinn_tuning {
	struct hrpinn_header *header;
	double values[HRPINN_MAX_TUNABLES];
	bool was_set[HRPINN_MAX_TUNABLES];
	struct hrpinn_setting settings[HRPINN_MAX_TUNABLES];
};

void hrpinn_tuning_free(struct hrpinn_tuning *tuning)
{
	if (tuning)
		free(tuning->header);
	free(tuning);
}

static void inherit(struct hrpinn_tuning *tuning, const struct hrpinn_tuning *old)
{
	const struct hrpinn_signal *names = hrpinn_tunables(tuning->header);

	for (uint32_t k = 0; k < old->header->tunables; k++) {
		for (uint32_t i = 0; old->was_set[k] && i < tuning->header->tunables; i++) {
			if (strcmp(names[i].name, hrpinn_tunables(old->header)[k].name) != 0)
				continue;
			tuning->values[i] = old->values[k];
			tuning->was_set[i] = true;
		}
	}
}

/* Fills zeroed @tuning, with a setting for every parameter. @old may be NULL. */
static int tune_for(struct hrpinn_tuning *tuning, const struct hrpinn *program,
		    const struct hrpinn_tuning *old)
{
	const struct hrpinn_header *header = program->header;
	size_t size = (const char *)hrpinn_ops(header) - (const char *)header;
	const char *names[HRPINN_MAX_TUNABLES];

	if (tuning)
		tuning->header = malloc(size);
	if (!tuning || !tuning->header)
		return fail(ENOMEM, "%m");
	memcpy(tuning->header, header, size);
	for (uint32_t i = 0; i < header->tunables; i++) {
		names[i] = hrpinn_tunables(header)[i].name;
		tuning->values[i] = program->tunables[i];
	}
	if (old)
		inherit(tuning, old);
	return hrpinn_settings_resolve(header, names, tuning->values, header->tunables,
				       tuning->settings);
}

static int send(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		const struct hrpinn_setting *settings, uint32_t count)
{
	char cause[HRPINN_CAUSE_SIZE] = "";

	return hrpinn_loop_refusal(
		loop->backend->change(loop, program, flags, settings, count, cause),
		program ? "swap the loop's model" : "set the loop's parameters", cause);
}

int hrpinn_loop_tune_like(struct hrpinn_loop *loop, const struct hrpinn *program)
{
	uint32_t count = program->header->tunables;
	int ret;

	loop->tuning = calloc(1, sizeof(*loop->tuning));
	ret = tune_for(loop->tuning, program, NULL);
	return ret || !count ? ret : send(loop, NULL, 0, loop->tuning->settings, count);
}

int hrpinn_loop_swap(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags)
{
	struct hrpinn_tuning *tuning, *old = loop->tuning;
	int ret;

	if (hrpinn_loop_backend_of(program->fd >= 0) != loop->backend)
		return hrpinn_loop_refusal(-EINVAL, "swap the loop's model",
					   "it has the other backend");
	tuning = calloc(1, sizeof(*tuning));
	ret = tune_for(tuning, program, old);
	ret = ret ? fail_in(ret, "cannot swap the loop's model") :
		    send(loop, program, flags, tuning->settings, program->header->tunables);
	loop->tuning = ret ? old : tuning;
	hrpinn_tuning_free(ret ? tuning : old);
	return ret;
}

int hrpinn_loop_set(struct hrpinn_loop *loop, const char *const *names, const double *values,
		    unsigned int count)
{
	struct hrpinn_tuning *tuning = loop->tuning;
	int ret = hrpinn_settings_resolve(tuning->header, names, values, count, tuning->settings);

	ret = ret ?: send(loop, NULL, 0, tuning->settings, count);
	for (unsigned int k = 0; k < count && !ret; k++) {
		tuning->values[tuning->settings[k].index] = values[k];
		tuning->was_set[tuning->settings[k].index] = true;
	}
	return ret;
}
