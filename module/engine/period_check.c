// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a loop may be asked to do. Integer code, like cycle.c: numbers are judged by their bits. */
#include <linux/errno.h>

#include "period.h"

#define DEFAULT_ROW_SLOTS 1024
#define DEFAULT_SAMPLE_SLOTS 16
#define DEFAULT_CATCH_UP_NS 1000000000
#define DEFAULT_CATCH_UP_PERIODS 8

#define SIGN_BIT (1ULL << 63)
#define DOUBLE_INFINITY 0x7ff0000000000000ULL
#define FLT_MAX_AS_DOUBLE 0x47efffffe0000000ULL

_Static_assert(sizeof(struct hrpinn_loop_create) == 9136, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_swap) == 136, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_sample) == 16, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_row) == 72, "ABI");
_Static_assert(sizeof(struct hrpinn_loop_shared) == 976, "ABI");

#define REFUSE_IF(condition, error, text) \
	do {                              \
		if (condition) {          \
			*cause = text;    \
			return -(error);  \
		}                         \
	} while (0)

static __u64 bits_of(const double *value)
{
	__u64 bits;

	__builtin_memcpy(&bits, value, sizeof(bits));
	return bits;
}

static bool all_at_most(const double *values, __u32 count, __u64 magnitude)
{
	__u32 i;

	for (i = 0; i < count; i++)
		if ((bits_of(&values[i]) & ~SIGN_BIT) > magnitude)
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
	REFUSE_IF(observer->persistence && !count, EINVAL, "an alarm needs a measurement");
	REFUSE_IF(bits_of(&observer->threshold) >= DOUBLE_INFINITY, EDOM,
		  "the threshold is negative or not finite");
	for (i = 0; i < count; i++) {
		REFUSE_IF(observer->column[i] >= program->states + program->outputs, EINVAL,
			  "a measurement is of neither a state nor an output");
		REFUSE_IF(bits_of(&observer->scale[i]) >= DOUBLE_INFINITY, EDOM,
			  "a measurement's scale is negative or not finite");
		REFUSE_IF(observer->persistence && !bits_of(&observer->scale[i]), EINVAL,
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
	REFUSE_IF(!program->states, EINVAL, "a bare network has no state to step");
	REFUSE_IF(program->states > HRPINN_LOOP_MAX_STATES, EINVAL, "a loop has at most 32 states");
	REFUSE_IF(program->inputs > HRPINN_LOOP_MAX_INPUTS, EINVAL, "a loop has at most 16 inputs");
	REFUSE_IF(!ZERO_AFTER(config->state, program->states), EINVAL,
		  "the state has more values than the program has states");
	REFUSE_IF(!ZERO_AFTER(config->inputs, program->inputs), EINVAL,
		  "the inputs have more values than the program has inputs");
	REFUSE_IF(!all_at_most(config->state, program->states, FLT_MAX_AS_DOUBLE), EDOM,
		  "the state is no finite float");
	REFUSE_IF(!hrpinn_floats_finite(config->inputs, program->inputs), EDOM,
		  "an input is not finite");
	return 0;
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

static bool settle_slots(__u32 *slots, __u32 otherwise)
{
	if (!*slots)
		*slots = otherwise;
	return *slots >= 2 && *slots <= HRPINN_LOOP_MAX_SLOTS && !(*slots & (*slots - 1));
}

static __u32 aligned(size_t size, __u32 alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

/* The limits on slots and signals keep the size below 2^31. */
static void lay_out(const struct hrpinn_loop_config *config, const struct hrpinn_header *program,
		    struct hrpinn_loop_layout *layout)
{
	__u32 sample_values = program->inputs + config->observer.measurements;
	__u32 row_values = program->states + program->outputs + config->observer.measurements;

	layout->sample_size =
		aligned(sizeof(struct hrpinn_loop_sample) + sample_values * sizeof(float), 8);
	layout->row_size = aligned(sizeof(struct hrpinn_loop_row) + row_values * sizeof(float), 8);
	layout->samples = aligned(sizeof(struct hrpinn_loop_shared), 64);
	layout->rows = aligned(layout->samples + config->sample_slots * layout->sample_size, 64);
	layout->size = layout->rows + config->row_slots * layout->row_size;
	layout->delayed = hrpinn_is_delayed(program);
}

int hrpinn_period_configure(struct hrpinn_loop_config *config, const struct hrpinn_header *program,
			    struct hrpinn_loop_layout *layout, const char **cause)
{
	int ret;

	REFUSE_IF(config->flags & ~(HRPINN_LOOP_ANY_PERIOD | HRPINN_LOOP_TIMED_SAMPLES) ||
			  config->padding,
		  EINVAL, "a flag is unknown, or padding is not zero");
	ret = check_start(config, program, cause);
	if (!ret)
		ret = check_observer(&config->observer, program, cause);
	if (!ret)
		ret = settle_timing(config, program, cause);
	if (ret)
		return ret;
	REFUSE_IF(!settle_slots(&config->row_slots, DEFAULT_ROW_SLOTS) ||
			  !settle_slots(&config->sample_slots, DEFAULT_SAMPLE_SLOTS),
		  EINVAL, "a ring's slots are not a power of two from 2 to 1048576");
	lay_out(config, program, layout);
	return 0;
}

int hrpinn_period_check_swap(const struct hrpinn_header *old, const struct hrpinn_header *program,
			     __u32 flags, const char **cause)
{
	__u32 i;

	REFUSE_IF(flags & ~HRPINN_LOOP_ANY_PERIOD, EINVAL, "a flag is unknown");
	REFUSE_IF(program->states != old->states || program->inputs != old->inputs ||
			  program->outputs != old->outputs,
		  EINVAL, "the new model has other numbers of states, inputs or outputs");
	for (i = 0; i < old->states + old->inputs + old->outputs; i++)
		REFUSE_IF(__builtin_memcmp(hrpinn_signals(program)[i].name,
					   hrpinn_signals(old)[i].name, HRPINN_SIGNAL_NAME_SIZE),
			  EINVAL, "the new model's signals have other names, or another order");
	REFUSE_IF(hrpinn_is_delayed(program) != hrpinn_is_delayed(old), EINVAL,
		  "one of the two models runs a sample late and the other does not");
	REFUSE_IF(program->step_ns != old->step_ns && !(flags & HRPINN_LOOP_ANY_PERIOD), EINVAL,
		  "the new model has another time step");
	return 0;
}
