/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The observer: the floating-point work of one period. It corrects the state with a
 * measurement, watches the innovation and steps the model. That takes two calls, so that
 * a loop can write its actuators in between.
 */
#ifndef HRPINN_OBSERVER_H
#define HRPINN_OBSERVER_H

#include "../../uapi/hrpinn_loop.h"
#include "engine.h"

#define HRPINN_MAX_READING (HRPINN_MAX_INPUTS + HRPINN_LOOP_MAX_MEASUREMENTS)
#define HRPINN_MAX_LOOP_ROW (HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS + HRPINN_LOOP_MAX_MEASUREMENTS)
#define HRPINN_NO_STATE 0xff

/* Keeps a rare path's registers out of every period's frame. */
#define OUT_OF_LINE __attribute__((__noinline__))

_Static_assert(HRPINN_MAX_STATES <= HRPINN_NO_STATE, "a state's number fits a byte");

/* The inputs, then the measurements, of one instant. */
struct hrpinn_reading {
	bool measured;
	double values[HRPINN_MAX_READING];
};

/**
 * struct hrpinn_stepper - a program and a machine for it, both of which are only borrowed
 * @program: verified
 * @machine: for it alone
 * @shown: for each column of states in a row, the program's state, or HRPINN_NO_STATE
 * @source: for each of its states, that of the program before it in a swap; likewise
 */
struct hrpinn_stepper {
	const struct hrpinn_header *program;
	struct hrpinn_machine *machine;
	__u8 shown[HRPINN_MAX_STATES];
	__u8 source[HRPINN_MAX_STATES];
};

/**
 * struct hrpinn_observer - a state estimate, and what the last period made of it
 * @design: checked by hrpinn_period_configure(), and never changed
 * @columns: of states in a row, which are those of the first program
 * @above: measurements in a row whose level passed the threshold, up to the persistence
 * @flags: HRPINN_ROW_OUT_OF_RANGE, HRPINN_ROW_CORRECTED and HRPINN_ROW_ALARM
 * @level: as in &struct hrpinn_loop_row
 * @outputs_first: HRPINN_OPTION_OUTPUTS_FIRST
 * @has_alarms: some output has HRPINN_SIGNAL_ALARM
 * @has_optional: some input has HRPINN_SIGNAL_OPTIONAL
 * @predicted: @values has the present program's outputs for @state; clear it on a change
 * @begun: a period has been served
 * @run: scratch, kept here because hardened kernels clear the stack on every call
 * @state: the estimate
 * @next: scratch: the state being corrected and stepped
 * @values: as in &struct hrpinn_loop_row
 * @floats: the same, after the second half of a period
 * @last: the reading before, where a step needs both of its ends; starts as the first inputs
 * @both_ends: scratch: the inputs of such a step
 */
struct hrpinn_observer {
	const struct hrpinn_loop_observer *design;
	__u32 columns;
	__u32 above;
	__u32 flags;
	float level;
	bool outputs_first, has_alarms, has_optional, predicted, begun;
	struct hrpinn_run run;
	double state[HRPINN_MAX_STATES];
	double next[HRPINN_MAX_STATES];
	double values[HRPINN_MAX_LOOP_ROW];
	float floats[HRPINN_MAX_LOOP_ROW];
	struct hrpinn_reading last;
	double both_ends[2 * HRPINN_MAX_INPUTS];
};

/* Whether a step's row depends on the inputs at its end, so that it must wait for them. */
static inline bool hrpinn_is_delayed(const struct hrpinn_header *program)
{
	return program->inputs &&
	       (program->flags & (HRPINN_PROGRAM_INTERPOLATES | HRPINN_PROGRAM_FEEDTHROUGH));
}

/* These two look at bits, and so need no floating-point unit. */
static inline __u64 hrpinn_bits_of(const double *value)
{
	__u64 bits;

	__builtin_memcpy(&bits, value, sizeof(bits));
	return bits;
}

static inline bool hrpinn_is_finite(const double *value)
{
	return hrpinn_bits_of(value) << 1 < 0x7ffULL << 53;
}

/* Readies zeroed memory for the first period, but for @observer->state and @observer->last. */
void hrpinn_observer_init(struct hrpinn_observer *observer,
			  const struct hrpinn_loop_observer *design,
			  const struct hrpinn_header *program, bool outputs_first);

/*
 * The rest use the floating-point unit. Both halves of a period return HRPINN_END_NONE, or
 * HRPINN_END_SAMPLE or HRPINN_END_STATE with the state as it was. With the outputs first,
 * @observer->values is ready after the first half; otherwise only after the second.
 */
enum hrpinn_loop_end hrpinn_observer_respond(struct hrpinn_observer *observer,
					     const struct hrpinn_stepper *stepper,
					     const struct hrpinn_reading *reading);
enum hrpinn_loop_end hrpinn_observer_predict(struct hrpinn_observer *observer,
					     const struct hrpinn_stepper *stepper,
					     const struct hrpinn_reading *reading);

/* Marks the optional inputs of @reading as missing. */
void hrpinn_observer_forget(const struct hrpinn_header *program, struct hrpinn_reading *reading);
void hrpinn_widen(double *to, const float *from, __u32 count);

#endif /* HRPINN_OBSERVER_H */
