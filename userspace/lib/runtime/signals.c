// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A handle's signals, its tunable parameters, and what it carries from step to step. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "module/engine/values/bits.h"
#include "runtime/error.h"
#include "runtime/handle.h"

#define NAMES_SHOWN 8

#define SAME_FLAG(ours, theirs) (HRPINN_IS_##ours == HRPINN_SIGNAL_##theirs)

/* NOLINTBEGIN(misc-redundant-expression) */
_Static_assert(SAME_FLAG(BOUNDED, BOUNDED) && SAME_FLAG(WRAPPED, WRAPS) &&
		       SAME_FLAG(STARTED, STARTS) && SAME_FLAG(OPTIONAL, OPTIONAL) &&
		       SAME_FLAG(ALARM, ALARM) && SAME_FLAG(JACOBIAN, JACOBIAN),
	       "flags are passed through as they are");
/* NOLINTEND(misc-redundant-expression) */

const char *hrpinn_signal_name(const struct hrpinn *program, unsigned int signal)
{
	unsigned int count = hrpinn_signal_count(program->header);

	if (signal < count)
		return hrpinn_signals(program->header)[signal].name;
	hrpinn_error_set(EINVAL, "found signal %u, expected one below %u", signal, count);
	return NULL;
}

static double start_of(const struct hrpinn *program, const struct hrpinn_signal *state)
{
	struct hrpinn_doubles doubles = hrpinn_doubles(program->header);

	if (!(state->flags & HRPINN_SIGNAL_STARTS))
		return 0;
	if (state->source < doubles.constants)
		return program->tunables[state->source - doubles.tunables];
	return bits_double(hrpinn_value_of(program->header, state->source));
}

void hrpinn_start_state(const struct hrpinn *program, double *state)
{
	for (uint32_t i = 0; i < program->header->states; i++)
		state[i] = start_of(program, &hrpinn_signals(program->header)[i]);
}

static struct hrpinn_signal_info describe(const struct hrpinn_signal *signal)
{
	bool limited = signal->flags & (HRPINN_SIGNAL_BOUNDED | HRPINN_SIGNAL_WRAPS);

	return (struct hrpinn_signal_info){
		.name = signal->name,
		.low = limited ? bits_double(signal->low) : -INFINITY,
		.high = limited ? bits_double(signal->high) : INFINITY,
		.flags = signal->flags,
	};
}

int hrpinn_signal_info(const struct hrpinn *program, unsigned int signal,
		       struct hrpinn_signal_info *info)
{
	const struct hrpinn_signal *tunables = hrpinn_tunables(program->header), *found;

	if (!hrpinn_signal_name(program, signal))
		return -EINVAL;
	found = &hrpinn_signals(program->header)[signal];
	*info = describe(found);
	info->value = found < tunables ? start_of(program, found) :
					 program->tunables[found - tunables];
	return 0;
}

/* A vector's element J_0 may also be spelt J[0]. */
static bool is_named(const struct hrpinn_signal *signal, const char *name)
{
	const char *own = signal->name;

	for (bool open = false; *name; name++) {
		if (*name == ']' && open) {
			open = false;
			continue;
		}
		open |= *name == '[';
		if (*own++ != (*name == '[' ? '_' : *name))
			return false;
	}
	return !*own;
}

static int unknown_name(const struct hrpinn_header *header, const char *name)
{
	char list[NAMES_SHOWN * (HRPINN_SIGNAL_NAME_SIZE + 2)], *end = list;

	if (!header->tunables)
		return fail(ENOENT, "cannot set %s: no parameter is declared tunable", name);
	for (uint32_t i = 0; i < header->tunables && i < NAMES_SHOWN; i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), hrpinn_tunables(header)[i].name);
	return fail(ENOENT, "cannot set %s: the tunable parameters are %s%s", name, list,
		    header->tunables > NAMES_SHOWN ? " and others" : "");
}

static int resolve(const struct hrpinn_header *header, const char *name, double value,
		   struct hrpinn_setting *setting)
{
	const struct hrpinn_signal *tunable = hrpinn_tunables(header);
	struct hrpinn_signal_info info;

	*setting = (struct hrpinn_setting){ .value = double_bits(value) };
	while (setting->index < header->tunables && !is_named(&tunable[setting->index], name))
		setting->index++;
	if (setting->index == header->tunables)
		return unknown_name(header, name);
	if (hrpinn_settings_check(header, setting, 1))
		return 0;
	info = describe(&tunable[setting->index]);
	return fail(EDOM, "parameter %s: found %.15g, expected a finite number in [%.15g, %.15g]",
		    info.name, value, info.low, info.high);
}

int hrpinn_settings_resolve(const struct hrpinn_header *header, const char *const *names,
			    const double *values, size_t count, struct hrpinn_setting *settings)
{
	for (size_t k = 0; k < count; k++) {
		struct hrpinn_setting setting;
		int ret = resolve(header, names[k], values[k], &setting);

		if (ret)
			return ret;
		for (size_t earlier = 0; earlier < k; earlier++)
			if (settings[earlier].index == setting.index)
				return fail(EINVAL, "parameter %s is set twice", names[k]);
		settings[k] = setting;
	}
	return 0;
}

int hrpinn_set(struct hrpinn *program, const char *const *names, const double *values, size_t count)
{
	const struct hrpinn_ioc_tune tune = { (uintptr_t)program->settings, .count = count };
	int ret = hrpinn_settings_resolve(program->header, names, values, count, program->settings);

	if (ret)
		return ret;
	if (program->fd >= 0 && ioctl(program->fd, HRPINN_IOC_TUNE, &tune))
		return hrpinn_device_fail("setting parameters");
	if (program->machine)
		hrpinn_machine_tune(program->machine, program->settings, tune.count);
	if (program->simd)
		hrpinn_machine_tune(program->simd, program->settings, tune.count);
	for (size_t k = 0; k < count; k++)
		program->tunables[program->settings[k].index] = values[k];
	return 0;
}

int hrpinn_reset(struct hrpinn *program)
{
	if (program->fd >= 0)
		return ioctl(program->fd, HRPINN_IOC_RESET) ?
			       hrpinn_device_fail("resetting the program") :
			       0;
	hrpinn_machine_reset(program->machine);
	return 0;
}
