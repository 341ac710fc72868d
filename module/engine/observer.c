// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "observer.h"

static double from_bits(__u64 bits)
{
	union {
		__u64 bits;
		double value;
	} number = { .bits = bits };

	return number.value;
}

/* @angle less the nearest multiple of @span. Adding 1.5 * 2^52 rounds to an integer. */
static double short_way(double angle, double span)
{
	return angle - span * ((angle / span + 0x1.8p52) - 0x1.8p52);
}

static double within_limits(double x, const struct hrpinn_signal *signal)
{
	double low = from_bits(signal->low), high = from_bits(signal->high);

	if (!signal->flags || (x >= low && x < high))
		return x;
	if (signal->flags & HRPINN_SIGNAL_BOUNDED)
		return x < low ? low : high;
	x = low + short_way(x - low, high - low);
	if (x < low)
		x += high - low;
	return x >= low && x < high ? x : low;
}

static double innovation_of(const struct hrpinn_observer *observer,
			    const struct hrpinn_header *program, __u32 column, double measured)
{
	const struct hrpinn_signal *signal;
	double innovation;

	if (column >= program->states)
		return measured - observer->values[column];
	signal = &hrpinn_signals(program)[column];
	innovation = measured - observer->state[column];
	if (signal->flags & HRPINN_SIGNAL_WRAPS)
		return short_way(innovation, from_bits(signal->high) - from_bits(signal->low));
	return innovation;
}

static void watch(struct hrpinn_observer *observer, const float *innovation)
{
	const struct hrpinn_loop_observer *design = observer->design;
	double level = 0;
	__u32 j;

	for (j = 0; j < design->measurements; j++) {
		double size = __builtin_fabsf(innovation[j]);

		if (design->scale[j] > 0 && size > level * design->scale[j])
			level = size / design->scale[j];
	}
	observer->level = level < __FLT_MAX__ ? (float)level : __FLT_MAX__;
	if (observer->level <= design->threshold)
		observer->above = 0;
	else if (observer->above < design->persistence)
		observer->above++;
}

/* next += gain (measured - predicted); false if that overflows. */
static bool correct(struct hrpinn_observer *observer, const struct hrpinn_header *program,
		    const float *measured)
{
	const struct hrpinn_loop_observer *design = observer->design;
	float *innovation = &observer->values[program->states + program->outputs];
	__u32 i, j;

	for (j = 0; j < design->measurements; j++)
		innovation[j] =
			(float)innovation_of(observer, program, design->column[j], measured[j]);
	for (i = 0; i < program->states; i++) {
		double x = observer->next[i];
		float nearest;

		for (j = 0; j < design->measurements; j++)
			x += design->gain[i][j] * innovation[j];
		/* Before the limits, which would hide an overflow. */
		nearest = (float)x;
		if (!hrpinn_floats_finite(&nearest, 1))
			return false;
		observer->next[i] = within_limits(x, &hrpinn_signals(program)[i]);
	}
	watch(observer, innovation);
	return true;
}

/* Writes the row of @observer->next: after a step under @rows of @inputs or, for 0, as it is. */
static bool run_model(struct hrpinn_observer *observer, struct hrpinn_machine *machine,
		      const float *inputs, __u32 rows)
{
	struct hrpinn_run *run = &observer->run;

	run->state = observer->next;
	run->inputs = inputs;
	run->input_rows = rows ? rows : 1;
	run->rows = observer->values;
	run->every = 1;
	run->flags = rows ? HRPINN_RUN_CHECK_RANGE : HRPINN_RUN_FIRST_ROW;
	run->fault = HRPINN_FAULT_NONE;
	run->out_of_range = false;
	hrpinn_machine_run(machine, run, !!rows);
	return !run->fault;
}

static void leave_uncorrected(struct hrpinn_observer *observer, const struct hrpinn_header *program)
{
	__u32 j;

	for (j = 0; j < observer->design->measurements; j++)
		observer->values[program->states + program->outputs + j] = 0;
	observer->level = 0;
}

enum hrpinn_loop_end hrpinn_observer_step(struct hrpinn_observer *observer,
					  const struct hrpinn_header *program,
					  struct hrpinn_machine *machine,
					  const struct hrpinn_reading *reading)
{
	const struct hrpinn_loop_observer *design = observer->design;
	const bool delayed = hrpinn_is_delayed(program);
	/* The reading of the instant that the state belongs to. */
	const struct hrpinn_reading *present = delayed ? &observer->last : reading;
	__u32 count = program->inputs + (reading->measured ? design->measurements : 0), i;

	if (!hrpinn_floats_finite(reading->values, count))
		return HRPINN_END_SAMPLE;
	for (i = 0; i < program->states; i++)
		observer->next[i] = observer->state[i];

	observer->flags = 0;
	if (present->measured && design->measurements) {
		if (!observer->predicted && program->outputs &&
		    !run_model(observer, machine, present->values, 0))
			return HRPINN_END_STATE;
		if (!correct(observer, program, &present->values[program->inputs]))
			return HRPINN_END_STATE;
		observer->flags = HRPINN_ROW_CORRECTED;
	} else {
		leave_uncorrected(observer, program);
	}
	if (design->persistence && observer->above == design->persistence)
		observer->flags |= HRPINN_ROW_ALARM;

	if (delayed) {
		for (i = 0; i < program->inputs; i++) {
			observer->both_ends[i] = observer->last.values[i];
			observer->both_ends[program->inputs + i] = reading->values[i];
		}
		for (i = 0; i < count; i++)
			observer->last.values[i] = reading->values[i];
		observer->last.measured = reading->measured;
	}
	if (!run_model(observer, machine, delayed ? observer->both_ends : reading->values,
		       1 + delayed))
		return HRPINN_END_STATE;

	for (i = 0; i < program->states; i++)
		observer->state[i] = observer->next[i];
	observer->predicted = true;
	if (observer->run.out_of_range)
		observer->flags |= HRPINN_ROW_OUT_OF_RANGE;
	return HRPINN_END_NONE;
}
