/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The observer: the floating-point work of one period. It corrects the state
 * with a measurement, watches the innovation and steps the model.
 */
#ifndef HRPINN_OBSERVER_H
#define HRPINN_OBSERVER_H

#include "../../uapi/hrpinn_loop.h"
#include "engine.h"

/* The inputs, then the measurements, of one instant. */
struct hrpinn_reading {
	float values[HRPINN_LOOP_MAX_INPUTS + HRPINN_LOOP_MAX_MEASUREMENTS];
	bool measured;
};

/**
 * struct hrpinn_observer - a state estimate, and what the last step made of it
 * @design: checked by hrpinn_period_configure(), and never changed
 * @state: the estimate
 * @above: measurements in a row whose level passed the threshold, up to the persistence
 * @flags: HRPINN_ROW_OUT_OF_RANGE, HRPINN_ROW_CORRECTED and HRPINN_ROW_ALARM
 * @level: as in &struct hrpinn_loop_row
 * @predicted: @values has the present program's outputs for @state; clear it on a swap
 * @last: the reading before, for a delayed program; starts as the first inputs
 * @values: as in &struct hrpinn_loop_row
 * @run: scratch, kept here because hardened kernels clear the stack on every call
 * @next: likewise: the state being corrected and stepped
 * @both_ends: likewise: a delayed program's inputs
 *
 * Start from zeros, with @design, @state and @last set.
 */
struct hrpinn_observer {
	const struct hrpinn_loop_observer *design;
	double state[HRPINN_LOOP_MAX_STATES];
	__u32 above;
	__u32 flags;
	float level;
	bool predicted;
	struct hrpinn_reading last;
	float values[HRPINN_LOOP_MAX_STATES + HRPINN_MAX_OUTPUTS + HRPINN_LOOP_MAX_MEASUREMENTS];
	struct hrpinn_run run;
	double next[HRPINN_LOOP_MAX_STATES];
	float both_ends[2 * HRPINN_LOOP_MAX_INPUTS];
};

/* Whether a step's row depends on the inputs at its end, so that it must wait for them. */
static inline bool hrpinn_is_delayed(const struct hrpinn_header *program)
{
	return program->inputs &&
	       (program->flags & (HRPINN_PROGRAM_INTERPOLATES | HRPINN_PROGRAM_FEEDTHROUGH));
}

/* Looks at bits, and so needs no floating-point unit. */
static inline bool hrpinn_floats_finite(const float *values, __u32 count)
{
	__u32 bits, i;

	for (i = 0; i < count; i++) {
		__builtin_memcpy(&bits, &values[i], sizeof(bits));
		if ((bits & 0x7f800000) == 0x7f800000)
			return false;
	}
	return true;
}

/*
 * Returns HRPINN_END_NONE, or HRPINN_END_SAMPLE or HRPINN_END_STATE with the state
 * as it was. Uses the floating-point unit.
 */
enum hrpinn_loop_end hrpinn_observer_step(struct hrpinn_observer *observer,
					  const struct hrpinn_header *program,
					  struct hrpinn_machine *machine,
					  const struct hrpinn_reading *reading);

#endif /* HRPINN_OBSERVER_H */
