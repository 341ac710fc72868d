// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks what comes before the ops: the header and the signals; and the values that follow them. */
#include "verify.h"

#define SIGN (1ULL << 63)
#define INFINITE 0x7ff0000000000000ULL
#define PROGRAM_FLAGS (HRPINN_PROGRAM_INTERPOLATES | HRPINN_PROGRAM_FEEDTHROUGH)

_Static_assert(sizeof(struct hrpinn_header) == 160, "the header's layout is fixed");
_Static_assert(sizeof(struct hrpinn_signal) == 56, "a signal's layout is fixed");
_Static_assert(sizeof(struct hrpinn_op) == 48, "an op's layout is fixed");
_Static_assert(sizeof(struct hrpinn_term) == 16, "a term's layout is fixed");

/* Bytes from ' ' to @highest but for DEL, and then at least one NUL and nothing else. */
static bool is_text(const char *text, size_t size, unsigned char highest)
{
	size_t i;

	for (i = 0; i < size - 1 && text[i]; i++) {
		unsigned char byte = text[i];

		if (byte < ' ' || byte == 0x7f || byte > highest)
			return false;
	}
	for (; i < size; i++)
		if (text[i])
			return false;
	return true;
}

static const char *check_signal(const struct hrpinn_signal *signal, __u32 allowed_flags)
{
	bool low_is_finite = double_bits_are_finite(signal->low);
	bool high_is_finite = double_bits_are_finite(signal->high);

	if (!is_text(signal->name, sizeof(signal->name), 0xff))
		return "a signal's name is not padded text";
	if (signal->flags & ~allowed_flags || (signal->flags & SIGNAL_LIMITS) == SIGNAL_LIMITS)
		return "a signal has unknown flags";
	if (!(signal->flags & SIGNAL_LIMITS))
		return NULL;
	if (signal->flags & HRPINN_SIGNAL_BOUNDED) {
		low_is_finite |= signal->low == (SIGN | INFINITE);
		high_is_finite |= signal->high == INFINITE;
	}
	if (!low_is_finite || !high_is_finite ||
	    double_bits_rank(signal->low) >= double_bits_rank(signal->high))
		return "a signal's limits are not finite numbers in rising order";
	return NULL;
}

/* Clamping or wrapping a state must leave a float. */
static bool limits_fit_float(const struct hrpinn_signal *signal)
{
	return !(signal->flags & SIGNAL_LIMITS) ||
	       ((bits_fit_float(signal->low) || signal->low == (SIGN | INFINITE)) &&
		(bits_fit_float(signal->high) || signal->high == INFINITE));
}

/* The flags that signal @number may have. */
static __u32 flags_for(const struct hrpinn_header *program, __u32 number)
{
	if (program->version == HRPINN_PROGRAM_VERSION)
		return SIGNAL_LIMITS;
	if (number < program->states)
		return SIGNAL_LIMITS | HRPINN_SIGNAL_STARTS;
	number -= program->states;
	if (number < program->inputs)
		return SIGNAL_LIMITS | HRPINN_SIGNAL_OPTIONAL;
	if (number < program->inputs + program->outputs)
		return SIGNAL_LIMITS | HRPINN_SIGNAL_ALARM | HRPINN_SIGNAL_JACOBIAN;
	return HRPINN_SIGNAL_BOUNDED;
}

static const char *check_signals(const struct hrpinn_header *program)
{
	const struct hrpinn_signal *signal = hrpinn_signals(program);
	struct hrpinn_doubles doubles = hrpinn_doubles(program);

	for (__u32 i = 0; i < hrpinn_signal_count(program); i++, signal++) {
		__u32 allowed = flags_for(program, i);
		const char *cause = check_signal(signal, allowed);

		if (cause)
			return cause;
		if (i < program->states && !limits_fit_float(signal))
			return "a state's limits are not finite floats";
		if (signal->flags & HRPINN_SIGNAL_STARTS) {
			if (signal->source < doubles.tunables || signal->source >= doubles.scratch)
				return "a state starts from neither a parameter nor a constant";
		} else if (signal->source && !(allowed & HRPINN_SIGNAL_ALARM)) {
			return "a signal names a register that it has no use for";
		}
	}
	return NULL;
}

static const char *check_values(const struct hrpinn_header *program)
{
	const __u64 *value = hrpinn_values(program);

	for (__u32 i = 0; i < program->hidden; i++)
		if (!bits_fit_float(*value++))
			return "a hidden value does not start as a finite float";
	for (__u32 i = 0; i < program->tunables; i++) {
		const struct hrpinn_setting setting = { .index = i, .value = *value++ };

		if (!hrpinn_settings_check(program, &setting, 1))
			return "a parameter is not finite, or is outside its bounds";
	}
	return NULL;
}

static const char *check_limits(const struct hrpinn_header *program)
{
	__u64 ops = 0;

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		ops += program->ops[entry];
	if (program->states > HRPINN_MAX_STATES)
		return "it has more than 128 states";
	if (program->inputs > HRPINN_MAX_INPUTS || program->outputs > HRPINN_MAX_OUTPUTS)
		return "it has more than 1024 inputs or 2048 outputs";
	if (program->tunables > HRPINN_MAX_TUNABLES)
		return "it has more than 1024 tunable parameters";
	if (program->hidden > HRPINN_MAX_HIDDEN || program->history > HRPINN_MAX_HISTORY)
		return "it has more than 8192 hidden values, or 524288 in its delay lines";
	if (program->registers > HRPINN_MAX_REGISTERS ||
	    program->constants > HRPINN_MAX_REGISTERS || program->scratch > HRPINN_MAX_REGISTERS)
		return "it has more than 16384 registers of one kind";
	return ops > HRPINN_MAX_OPS ? "it has more than 65535 ops" : NULL;
}

/* What the header sets, though its format has no such thing. */
static __u32 unknown_fields(const struct hrpinn_header *program)
{
	__u32 unknown = program->padding[0] | program->padding[1];

	if (program->version != HRPINN_PROGRAM_VERSION)
		return unknown |
		       (program->flags & ~(PROGRAM_FLAGS | HRPINN_PROGRAM_OUTPUTS_FIRST)) |
		       program->output_register;
	return unknown | (program->flags & ~PROGRAM_FLAGS) | program->tunables | program->hidden |
	       program->constants | program->scratch | program->history;
}

static const char *check_fields(const struct hrpinn_header *program)
{
	bool steps = program->states ||
		     (program->step && program->version != HRPINN_PROGRAM_VERSION);
	const char *cause;

	if (unknown_fields(program))
		return "the header has unknown flags, or padding that is not zero";
	if (!is_text(program->summary, sizeof(program->summary), '~'))
		return "the summary is not padded ASCII text";
	if (!program->states && !program->outputs)
		return "it has neither states nor outputs";
	if (steps ? !program->step || program->step >= INFINITE : program->step || program->step_ns)
		return "the time step must be positive and finite with states, and 0 without";
	if (program->registers < hrpinn_fixed_registers(program))
		return "the registers cannot hold the states and inputs";
	if (hrpinn_ops_end(program) > program->size)
		return "it is truncated: the signals and ops do not fit";

	cause = check_signals(program);
	return cause ? cause : check_values(program);
}

const char *hrpinn_check_header(const struct hrpinn_header *program, size_t size, bool *too_large)
{
	const char *cause;

	*too_large = size > HRPINN_MAX_PROGRAM_SIZE;
	if (*too_large)
		return "it is larger than 64 MiB";
	if (size < sizeof(*program))
		return "it is truncated: shorter than a header";
	if (program->magic != HRPINN_PROGRAM_MAGIC)
		return "it does not start with a program's magic number";
	if (program->version != HRPINN_PROGRAM_VERSION &&
	    program->version != HRPINN_PROGRAM_VERSION_2)
		return "its format version is not known";
	if (program->size != size)
		return program->size > size ? "it is truncated: shorter than its header says" :
					      "it is longer than its header says";
	cause = check_limits(program);
	*too_large = cause;
	return cause ? cause : check_fields(program);
}
