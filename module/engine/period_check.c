// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a loop may be asked to do. Integer code, like period.c: numbers are judged by their bits. */
#include <linux/errno.h>

#include "period.h"

#define DEFAULT_ROW_SLOTS 1024
#define DEFAULT_SAMPLE_SLOTS 16
#define DEFAULT_CATCH_UP_NS 1000000000
#define DEFAULT_CATCH_UP_PERIODS 8

#define MAX_MAPPING (1ULL << 31)
#define KNOWN_OPTIONS                                                                        \
	(HRPINN_OPTION_OUTPUTS_FIRST | HRPINN_OPTION_DOUBLES | HRPINN_OPTION_MEASURE_EARLY | \
	 HRPINN_OPTION_STOP_ON_ALARM)
#define SPECIAL_SIGNALS (HRPINN_SIGNAL_OPTIONAL | HRPINN_SIGNAL_ALARM)

#define SIGN_BIT (1ULL << 63)
#define DOUBLE_INFINITY 0x7ff0000000000000ULL
#define FLOAT_INFINITY 0x7f800000
#define FLT_MAX_AS_DOUBLE 0x47efffffe0000000ULL

_Static_assert(sizeof(struct hrpinn_loop_create) == 9136, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_swap) == 136, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_sample) == 16, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_row) == 72, "ABI");
_Static_assert(offsetof(struct hrpinn_loop_shared, context) == 976, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_open) == 9232, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_change) == 152, "ABI");

#define REFUSE_IF(condition, error, text) \
	do {                              \
		if (condition) {          \
			*cause = text;    \
			return -(error);  \
		}                         \
	} while (0)

static bool all_at_most(const double *values, __u32 count, __u64 magnitude)
{
	__u32 i;

	for (i = 0; i < count; i++)
		if ((hrpinn_bits_of(&values[i]) & ~SIGN_BIT) > magnitude)
			return false;
	return true;
}

static bool zero_after(const void *array, size_t used, size_t size)
{
	const char *byte = array;

	for (; used < size; used++)
		if (byte[used])
			return false;
	return true;
}

#define ZERO_AFTER(array, count) zero_after(array, (count) * sizeof(*(array)), sizeof(array))

static int check_observer(const struct hrpinn_loop_observer *observer,
			  const struct hrpinn_header *program, const char **cause)
{
	__u32 count = observer->measurements, i;

	REFUSE_IF(count > HRPINN_LOOP_MAX_MEASUREMENTS, EINVAL,
		  "an observer has at most 32 measurements");
	REFUSE_IF(count && program->states > HRPINN_LOOP_MAX_STATES, EINVAL,
		  "an observer with a fixed gain has at most 32 states");
	REFUSE_IF(observer->persistence && !count, EINVAL, "an alarm needs a measurement");
	REFUSE_IF(hrpinn_bits_of(&observer->threshold) >= DOUBLE_INFINITY, EDOM,
		  "the threshold is negative or not finite");
	for (i = 0; i < count; i++) {
		REFUSE_IF(observer->column[i] >= program->states + program->outputs, EINVAL,
			  "a measurement is of neither a state nor an output");
		REFUSE_IF(hrpinn_bits_of(&observer->scale[i]) >= DOUBLE_INFINITY, EDOM,
			  "a measurement's scale is negative or not finite");
		REFUSE_IF(observer->persistence && !hrpinn_bits_of(&observer->scale[i]), EINVAL,
			  "an alarm needs a positive scale for every measurement");
	}
	REFUSE_IF(!ZERO_AFTER(observer->column, count) || !ZERO_AFTER(observer->scale, count),
		  EINVAL, "a column or scale is set beyond the observer's measurements");
	for (i = 0; i < HRPINN_LOOP_MAX_STATES; i++) {
		REFUSE_IF(!ZERO_AFTER(observer->gain[i], i < program->states ? count : 0), EINVAL,
			  "a gain is set beyond the states or the measurements");
		REFUSE_IF(!all_at_most(observer->gain[i], count, DOUBLE_INFINITY - 1), EDOM,
			  "a gain is not finite");
	}
	return 0;
}

static int check_start(const struct hrpinn_loop_config *config, const struct hrpinn_header *program,
		       const char **cause)
{
	__u32 bits, i;

	REFUSE_IF(!program->step, EINVAL, "a bare network has no state to step");
	REFUSE_IF(!ZERO_AFTER(config->state, program->states), EINVAL,
		  "the state has more values than the program has states");
	REFUSE_IF(!ZERO_AFTER(config->inputs, program->inputs), EINVAL,
		  "the inputs have more values than the program has inputs");
	REFUSE_IF(!all_at_most(config->state, HRPINN_LOOP_MAX_STATES, FLT_MAX_AS_DOUBLE), EDOM,
		  "the state is no finite float");
	for (i = 0; i < HRPINN_LOOP_MAX_INPUTS; i++) {
		__builtin_memcpy(&bits, &config->inputs[i], sizeof(bits));
		REFUSE_IF((bits & FLOAT_INFINITY) == FLOAT_INFINITY, EDOM,
			  "an input is not finite");
	}
	return 0;
}

int hrpinn_period_set_start(struct hrpinn_period *period, const double *state, const double *inputs,
			    const char **cause)
{
	const struct hrpinn_header *program = period->stepper->program;
	const struct hrpinn_signal *signal = hrpinn_signals(program) + program->states;
	__u32 i;

	REFUSE_IF(state && !all_at_most(state, program->states, FLT_MAX_AS_DOUBLE), EDOM,
		  "the state is no finite float");
	for (i = 0; inputs && i < program->inputs; i++)
		REFUSE_IF(!(signal[i].flags & HRPINN_SIGNAL_OPTIONAL) &&
				  !all_at_most(&inputs[i], 1, FLT_MAX_AS_DOUBLE),
			  EDOM, "an input is not finite");
	if (state)
		hrpinn_ring_copy_doubles(period->observer.state, state, program->states);
	if (inputs) {
		hrpinn_ring_copy_doubles(period->observer.last.values, inputs, program->inputs);
		hrpinn_ring_copy_doubles(period->reading.values, inputs, program->inputs);
	}
	return 0;
}

static bool any_has(const struct hrpinn_signal *signals, __u32 count, __u32 flag)
{
	while (count--)
		if (signals[count].flags & flag)
			return true;
	return false;
}

void hrpinn_observer_init(struct hrpinn_observer *observer,
			  const struct hrpinn_loop_observer *design,
			  const struct hrpinn_header *program, bool outputs_first)
{
	observer->design = design;
	observer->columns = program->states;
	observer->outputs_first = outputs_first;
	observer->has_alarms =
		any_has(hrpinn_outputs(program), program->outputs, HRPINN_SIGNAL_ALARM);
	observer->has_optional = any_has(hrpinn_signals(program) + program->states, program->inputs,
					 HRPINN_SIGNAL_OPTIONAL);
}

static int settle_timing(struct hrpinn_loop_config *config, const struct hrpinn_header *program,
			 const char **cause)
{
	if (!config->period_ns)
		config->period_ns = program->step_ns;
	REFUSE_IF(config->period_ns != program->step_ns &&
			  !(config->flags & HRPINN_LOOP_ANY_PERIOD),
		  EINVAL, "the period is not the model's time step");
	REFUSE_IF(config->period_ns < HRPINN_LOOP_MIN_PERIOD_NS ||
			  config->period_ns > HRPINN_LOOP_MAX_PERIOD_NS,
		  EINVAL, "the period is outside 50 us to 60 s");
	REFUSE_IF(config->budget_ns > config->period_ns, EINVAL, "the budget exceeds the period");
	REFUSE_IF(config->overrun > HRPINN_OVERRUN_STOP, EINVAL, "the overrun policy is unknown");
	REFUSE_IF(config->stale > HRPINN_STALE_STOP, EINVAL, "the stale policy is unknown");
	REFUSE_IF(config->catch_up_limit > HRPINN_LOOP_MAX_CATCH_UP, EINVAL,
		  "a loop catches up at most 1048576 periods");
	if (!config->catch_up_limit) {
		config->catch_up_limit = DEFAULT_CATCH_UP_NS / config->period_ns;
		if (config->catch_up_limit < DEFAULT_CATCH_UP_PERIODS)
			config->catch_up_limit = DEFAULT_CATCH_UP_PERIODS;
	}
	return 0;
}

static int settle_options(struct hrpinn_loop_options *options,
			  const struct hrpinn_loop_config *config,
			  const struct hrpinn_header *program, const char **cause)
{
	REFUSE_IF(options->flags & ~KNOWN_OPTIONS || options->context > HRPINN_CONTEXT_THREAD ||
			  !ZERO_AFTER(options->padding, 0),
		  EINVAL, "an option is unknown, or padding is not zero");
	REFUSE_IF(options->early_ns > config->period_ns / 2, EINVAL,
		  "the timer can be early by half a period at most");
	REFUSE_IF(options->heartbeat_ns > HRPINN_LOOP_MAX_START_NS ||
			  options->trigger_ns > HRPINN_LOOP_MAX_START_NS,
		  EINVAL, "a timeout is beyond 2^62 ns");
	REFUSE_IF(options->trigger_ns && options->trigger_ns <= config->period_ns, EINVAL,
		  "the trigger's timeout is no longer than a period");
	REFUSE_IF(options->flags & HRPINN_OPTION_STOP_ON_ALARM && !config->observer.persistence &&
			  !any_has(hrpinn_outputs(program), program->outputs, HRPINN_SIGNAL_ALARM),
		  EINVAL, "there is no alarm to stop on");
	if (program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST || !program->states)
		options->flags |= HRPINN_OPTION_OUTPUTS_FIRST;
	return 0;
}

static bool settle_slots(__u32 *slots, __u32 otherwise)
{
	if (!*slots)
		*slots = otherwise;
	return *slots >= 2 && *slots <= HRPINN_LOOP_MAX_SLOTS && !(*slots & (*slots - 1));
}

static __u64 aligned(__u64 size, __u32 alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static int lay_out(const struct hrpinn_loop_config *config, __u32 flags,
		   const struct hrpinn_header *program, struct hrpinn_loop_layout *layout,
		   const char **cause)
{
	__u32 sample_values = program->inputs + config->observer.measurements;
	__u32 row_values = program->states + program->outputs + config->observer.measurements;
	bool doubles = flags & HRPINN_OPTION_DOUBLES;
	__u64 rows, size;

	layout->sample_size =
		aligned(sizeof(struct hrpinn_loop_sample) +
				sample_values * (doubles ? sizeof(double) : sizeof(float)),
			8);
	layout->row_size = hrpinn_row_doubles(row_values) + doubles * row_values * sizeof(double);
	layout->samples = aligned(sizeof(struct hrpinn_loop_shared), 64);
	rows = aligned(layout->samples + (__u64)config->sample_slots * layout->sample_size, 64);
	size = rows + (__u64)config->row_slots * layout->row_size;
	REFUSE_IF(size > MAX_MAPPING, E2BIG, "the rings would take more than 2 GiB");
	layout->rows = rows;
	layout->size = size;
	layout->delayed = !(flags & HRPINN_OPTION_OUTPUTS_FIRST) && hrpinn_is_delayed(program);
	return 0;
}

int hrpinn_period_configure(struct hrpinn_loop_config *config, struct hrpinn_loop_options *options,
			    const struct hrpinn_header *program, struct hrpinn_loop_layout *layout,
			    const char **cause)
{
	int ret;

	REFUSE_IF(config->flags & ~(HRPINN_LOOP_ANY_PERIOD | HRPINN_LOOP_TIMED_SAMPLES) ||
			  config->padding,
		  EINVAL, "a flag is unknown, or padding is not zero");
	ret = check_start(config, program, cause);
	ret = ret ?: check_observer(&config->observer, program, cause);
	ret = ret ?: settle_timing(config, program, cause);
	ret = ret ?: settle_options(options, config, program, cause);
	if (ret)
		return ret;
	REFUSE_IF(!settle_slots(&config->row_slots, DEFAULT_ROW_SLOTS) ||
			  !settle_slots(&config->sample_slots, DEFAULT_SAMPLE_SLOTS),
		  EINVAL, "a ring's slots are not a power of two from 2 to 1048576");
	return lay_out(config, options->flags, program, layout, cause);
}

static bool same_name(const struct hrpinn_signal *a, const struct hrpinn_signal *b)
{
	return !__builtin_memcmp(a->name, b->name, sizeof(a->name));
}

static bool same_signals(const struct hrpinn_signal *a, const struct hrpinn_signal *b, __u32 count)
{
	for (; count--; a++, b++)
		if (!same_name(a, b) || (a->flags ^ b->flags) & SPECIAL_SIGNALS)
			return false;
	return true;
}

static __u8 find_state(const struct hrpinn_header *program, const struct hrpinn_signal *wanted)
{
	__u32 i;

	for (i = 0; i < program->states; i++)
		if (same_name(&hrpinn_signals(program)[i], wanted))
			return i;
	return HRPINN_NO_STATE;
}

static int check_signals(const struct hrpinn_header *old, const struct hrpinn_header *program,
			 bool by_name, const char **cause)
{
	const struct hrpinn_signal *a = hrpinn_signals(old), *b = hrpinn_signals(program);

	REFUSE_IF((!by_name && program->states != old->states) || program->inputs != old->inputs ||
			  program->outputs != old->outputs,
		  EINVAL, "the new model has other numbers of states, inputs or outputs");
	REFUSE_IF((!by_name && !same_signals(a, b, old->states)) ||
			  !same_signals(a + old->states, b + program->states,
					old->inputs + old->outputs),
		  EINVAL, "the new model's signals have other names, or another order");
	return 0;
}

int hrpinn_period_prepare_swap(const struct hrpinn_period *period, const struct hrpinn_header *old,
			       struct hrpinn_stepper *stepper, __u32 flags, const char **cause)
{
	const struct hrpinn_observer *observer = &period->observer;
	const struct hrpinn_header *program = stepper->program;
	bool by_name = observer->outputs_first && !observer->design->measurements;
	int ret;
	__u32 i;

	REFUSE_IF(flags & ~HRPINN_LOOP_ANY_PERIOD, EINVAL, "a flag is unknown");
	REFUSE_IF(!program->step, EINVAL, "a bare network has no state to step");
	ret = check_signals(old, program, by_name, cause);
	if (ret)
		return ret;
	if (observer->outputs_first)
		REFUSE_IF(program->inputs &&
				  (program->flags ^ old->flags) & HRPINN_PROGRAM_INTERPOLATES,
			  EINVAL,
			  "one of the two models interpolates its inputs and the other does not");
	else
		REFUSE_IF(hrpinn_is_delayed(program) != hrpinn_is_delayed(old) ||
				  program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST,
			  EINVAL,
			  "one of the two models runs a sample late and the other does not");
	REFUSE_IF(program->step_ns != old->step_ns && !(flags & HRPINN_LOOP_ANY_PERIOD), EINVAL,
		  "the new model has another time step");

	for (i = 0; i < observer->columns; i++)
		stepper->shown[i] = by_name ? find_state(program, &period->columns[i]) : i;
	for (i = 0; i < program->states; i++)
		stepper->source[i] = by_name ? find_state(old, &hrpinn_signals(program)[i]) : i;
	return 0;
}
