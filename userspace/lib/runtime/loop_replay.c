// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Runs a loop's observer over a recording, without a clock. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/fpenv.h"
#include "runtime/handle.h"
#include "runtime/loop.h"

struct replay {
	struct hrpinn_loop_config config;
	struct hrpinn_loop_options options;
	struct hrpinn_loop_layout layout;
	struct hrpinn_loop_shared shared;
	struct hrpinn_stepper stepper;
	struct hrpinn_period period;
};

static int prepare(struct replay *replay, const struct hrpinn_loop_recording *recording)
{
	const char *cause;
	int ret;

	/* Any step can be replayed, however short or long a period it would make. */
	replay->config.period_ns = HRPINN_LOOP_MIN_PERIOD_NS;
	replay->config.flags = HRPINN_LOOP_ANY_PERIOD;
	ret = hrpinn_period_configure(&replay->config, &replay->options, replay->stepper.program,
				      &replay->layout, &cause);
	if (ret)
		return fail(-ret, "%s", cause);
	hrpinn_period_init(&replay->period, &replay->config, &replay->options, &replay->layout,
			   &replay->shared, &replay->stepper);
	ret = hrpinn_period_set_start(&replay->period, recording->state, recording->inputs, &cause);
	return ret ? fail(-ret, "%s", cause) : 0;
}

static int play(struct replay *replay, const struct hrpinn_loop_recording *recording,
		double *innovations, uint64_t *count)
{
	size_t inputs = replay->stepper.program->inputs,
	       width = replay->config.observer.measurements;
	struct hrpinn_period *period = &replay->period;

	period->reading.measured = true;
	for (uint64_t row = replay->layout.delayed; row < recording->rows; row++) {
		hrpinn_ring_copy_doubles(period->reading.values, recording->inputs + row * inputs,
					 inputs);
		hrpinn_ring_copy_doubles(period->reading.values + inputs,
					 recording->measurements + row * width, width);
		hrpinn_period_respond(period);
		hrpinn_period_predict(period);
		if (period->end) {
			*count = row;
			if (period->end == HRPINN_END_SAMPLE)
				return fail(EDOM, "row %" PRIu64 " is not finite", row + 1);
			return fail(
				ERANGE,
				"the observer blew up after %.12g s; a gain from another point, or for more process noise, may hold it",
				(double)row * (double)replay->stepper.program->step_ns / 1e9);
		}
		if (period->observer.flags & HRPINN_ROW_CORRECTED)
			memcpy(innovations + (*count)++ * width,
			       period->observer.values + period->row_values - width,
			       width * sizeof(*innovations));
	}
	return 0;
}

int hrpinn_loop_replay(struct hrpinn *program, const struct hrpinn_loop_observer *observer,
		       const struct hrpinn_loop_recording *recording, double *innovations,
		       uint64_t *count)
{
	struct replay *replay;
	unsigned long callers;
	int ret;

	*count = 0;
	if (!program->machine)
		return fail(EINVAL, "a replay needs a program of the user backend");
	replay = calloc(1, sizeof(*replay));
	if (!replay)
		return fail(ENOMEM, "%m");
	replay->config.observer = *observer;
	replay->stepper.program = program->header;
	replay->stepper.machine = program->machine;
	hrpinn_machine_reset(program->machine);
	callers = hrpinn_fpenv_enter();
	ret = prepare(replay, recording) ?: play(replay, recording, innovations, count);
	hrpinn_fpenv_leave(callers);
	free(replay);
	return ret;
}
