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

	if (!(signal->flags & (HRPINN_SIGNAL_BOUNDED | HRPINN_SIGNAL_WRAPS)) ||
	    (x >= low && x < high))
		return x;
	if (signal->flags & HRPINN_SIGNAL_BOUNDED)
		return x < low ? low : high;
	x = low + short_way(x - low, high - low);
	if (x < low)
		x += high - low;
	return x >= low && x < high ? x : low;
}

static bool fits_a_float(double x)
{
	return __builtin_fabs(x) <= __FLT_MAX__;
}

static void copy(double *to, const double *from, __u32 count)
{
	while (count--)
		*to++ = *from++;
}

void hrpinn_widen(double *to, const float *from, __u32 count)
{
	while (count--)
		*to++ = *from++;
}

static void narrow(float *to, const double *from, __u32 count)
{
	while (count--)
		*to++ = (float)*from++;
}

static double *outputs_of(struct hrpinn_observer *observer)
{
	return observer->values + observer->columns;
}

static double innovation_of(const struct hrpinn_observer *observer,
			    const struct hrpinn_header *program, __u32 column, double measured)
{
	const struct hrpinn_signal *signal;
	double innovation;

	if (column >= program->states)
		return measured - observer->values[column];
	signal = &hrpinn_signals(program)[column];
	innovation = measured - observer->next[column];
	if (signal->flags & HRPINN_SIGNAL_WRAPS)
		return short_way(innovation, from_bits(signal->high) - from_bits(signal->low));
	return innovation;
}

static void watch(struct hrpinn_observer *observer, const double *innovation)
{
	const struct hrpinn_loop_observer *design = observer->design;
	double level = 0;
	__u32 j;

	for (j = 0; j < design->measurements; j++) {
		double size = __builtin_fabs(innovation[j]);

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
static bool apply_gain(struct hrpinn_observer *observer, const struct hrpinn_header *program,
		       const double *measured, double *innovation)
{
	const struct hrpinn_loop_observer *design = observer->design;
	__u32 i, j;

	for (j = 0; j < design->measurements; j++)
		innovation[j] = innovation_of(observer, program, design->column[j], measured[j]);
	for (i = 0; i < program->states; i++) {
		double x = observer->next[i];

		for (j = 0; j < design->measurements; j++)
			x += design->gain[i][j] * innovation[j];
		/* Before the limits, which would hide an overflow. */
		if (!fits_a_float(x))
			return false;
		observer->next[i] = within_limits(x, &hrpinn_signals(program)[i]);
	}
	return true;
}

/* @present is the reading of the instant that @observer->next belongs to. */
static OUT_OF_LINE bool correct(struct hrpinn_observer *observer,
				const struct hrpinn_stepper *stepper,
				const struct hrpinn_reading *present)
{
	const struct hrpinn_loop_observer *design = observer->design;
	const struct hrpinn_header *program = stepper->program;
	double *innovation = outputs_of(observer) + program->outputs;
	__u32 j;

	if (present->measured) {
		if (!observer->predicted && program->outputs &&
		    hrpinn_machine_outputs(stepper->machine, observer->next, present->values,
					   outputs_of(observer)))
			return false;
		if (!apply_gain(observer, program, present->values + program->inputs, innovation))
			return false;
		watch(observer, innovation);
		observer->flags |= HRPINN_ROW_CORRECTED;
	} else {
		for (j = 0; j < design->measurements; j++)
			innovation[j] = 0;
		observer->level = 0;
	}
	if (design->persistence && observer->above == design->persistence)
		observer->flags |= HRPINN_ROW_ALARM;
	return true;
}

/* Steps @observer->next under one row of @inputs, or two, and writes a @row unless it is NULL. */
static inline bool step(struct hrpinn_observer *observer, struct hrpinn_machine *machine,
			const double *inputs, __u32 input_rows, double *row)
{
	struct hrpinn_run *run = &observer->run;

	run->state = observer->next;
	run->double_inputs = inputs;
	run->input_rows = input_rows;
	run->double_rows = row;
	run->every = !!row;
	run->flags = HRPINN_RUN_CHECK_RANGE | HRPINN_RUN_DOUBLES;
	run->fault = HRPINN_FAULT_NONE;
	run->out_of_range = false;
	hrpinn_machine_run(machine, run, 1);
	if (run->out_of_range)
		observer->flags |= HRPINN_ROW_OUT_OF_RANGE;
	return !run->fault;
}

/* From the last reading to this one. */
static OUT_OF_LINE bool step_across(struct hrpinn_observer *observer,
				    const struct hrpinn_stepper *stepper,
				    const struct hrpinn_reading *reading, double *row)
{
	__u32 inputs = stepper->program->inputs;

	copy(observer->both_ends, observer->last.values, inputs);
	copy(observer->both_ends + inputs, reading->values, inputs);
	return step(observer, stepper->machine, observer->both_ends, 2, row);
}

static void remember(struct hrpinn_observer *observer, const struct hrpinn_header *program,
		     const struct hrpinn_reading *reading)
{
	copy(observer->last.values, reading->values,
	     program->inputs + observer->design->measurements);
	observer->last.measured = reading->measured;
}

static bool is_usable(const struct hrpinn_observer *observer, const struct hrpinn_header *program,
		      const struct hrpinn_reading *reading)
{
	const struct hrpinn_signal *inputs = hrpinn_signals(program) + program->states;
	__u32 count = program->inputs + (reading->measured ? observer->design->measurements : 0), i;

	for (i = 0; i < count; i++)
		if (!fits_a_float(reading->values[i]) &&
		    !(i < program->inputs && inputs[i].flags & HRPINN_SIGNAL_OPTIONAL &&
		      __builtin_isnan(reading->values[i])))
			return false;
	return true;
}

void hrpinn_observer_forget(const struct hrpinn_header *program, struct hrpinn_reading *reading)
{
	const struct hrpinn_signal *inputs = hrpinn_signals(program) + program->states;
	__u32 i;

	for (i = 0; i < program->inputs; i++)
		if (inputs[i].flags & HRPINN_SIGNAL_OPTIONAL)
			reading->values[i] = __builtin_nan("");
}

static void raise_alarms(struct hrpinn_observer *observer, const struct hrpinn_header *program)
{
	__u32 i;

	for (i = 0; i < program->outputs; i++)
		if (hrpinn_outputs(program)[i].flags & HRPINN_SIGNAL_ALARM &&
		    outputs_of(observer)[i] > 0)
			observer->flags |= HRPINN_ROW_ALARM;
}

static bool interpolates(const struct hrpinn_header *program)
{
	return program->inputs && program->flags & HRPINN_PROGRAM_INTERPOLATES;
}

/* A step that interpolates cannot be taken ahead: it ends at this reading, and so comes first. */
static OUT_OF_LINE enum hrpinn_loop_end compute_outputs(struct hrpinn_observer *observer,
							const struct hrpinn_stepper *stepper,
							const struct hrpinn_reading *reading)
{
	const struct hrpinn_header *program = stepper->program;

	if (interpolates(program) && observer->begun &&
	    !step_across(observer, stepper, reading, NULL))
		return HRPINN_END_STATE;
	if (observer->design->measurements && !correct(observer, stepper, reading))
		return HRPINN_END_STATE;
	if (hrpinn_machine_outputs(stepper->machine, observer->next, reading->values,
				   outputs_of(observer)))
		return HRPINN_END_STATE;
	if (observer->has_alarms)
		raise_alarms(observer, program);
	return HRPINN_END_NONE;
}

enum hrpinn_loop_end hrpinn_observer_respond(struct hrpinn_observer *observer,
					     const struct hrpinn_stepper *stepper,
					     const struct hrpinn_reading *reading)
{
	if (!is_usable(observer, stepper->program, reading))
		return HRPINN_END_SAMPLE;
	copy(observer->next, observer->state, stepper->program->states);
	observer->flags = 0;
	return observer->outputs_first ? compute_outputs(observer, stepper, reading) :
					 HRPINN_END_NONE;
}

static OUT_OF_LINE bool advance(struct hrpinn_observer *observer,
				const struct hrpinn_stepper *stepper,
				const struct hrpinn_reading *reading)
{
	__u32 i;

	for (i = 0; i < observer->columns; i++)
		observer->values[i] = stepper->shown[i] == HRPINN_NO_STATE ?
					      __builtin_nan("") :
					      observer->next[stepper->shown[i]];
	observer->begun = true;
	if (interpolates(stepper->program)) {
		remember(observer, stepper->program, reading);
		return true;
	}
	if (hrpinn_machine_out_of_range(stepper->machine))
		observer->flags |= HRPINN_ROW_OUT_OF_RANGE;
	return !hrpinn_machine_advance(stepper->machine, observer->next);
}

static bool correct_and_step(struct hrpinn_observer *observer, const struct hrpinn_stepper *stepper,
			     const struct hrpinn_reading *reading)
{
	const struct hrpinn_header *program = stepper->program;
	const bool delayed = hrpinn_is_delayed(program);

	if (observer->design->measurements &&
	    !correct(observer, stepper, delayed ? &observer->last : reading))
		return false;
	if (delayed ? !step_across(observer, stepper, reading, observer->values) :
		      !step(observer, stepper->machine, reading->values, 1, observer->values))
		return false;
	if (delayed)
		remember(observer, program, reading);
	if (observer->has_alarms)
		raise_alarms(observer, program);
	observer->predicted = true;
	return true;
}

enum hrpinn_loop_end hrpinn_observer_predict(struct hrpinn_observer *observer,
					     const struct hrpinn_stepper *stepper,
					     const struct hrpinn_reading *reading)
{
	if (observer->outputs_first ? !advance(observer, stepper, reading) :
				      !correct_and_step(observer, stepper, reading))
		return HRPINN_END_STATE;
	copy(observer->state, observer->next, stepper->program->states);
	narrow(observer->floats, observer->values,
	       observer->columns + stepper->program->outputs + observer->design->measurements);
	return HRPINN_END_NONE;
}
