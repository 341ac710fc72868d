// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks what comes before the ops: the header and the signals. */
#include "op.h"
#include "verify.h"

#define SIGN (1ULL << 63)
#define INFINITE 0x7ff0000000000000ULL
#define PROGRAM_FLAGS (HRPINN_PROGRAM_INTERPOLATES | HRPINN_PROGRAM_FEEDTHROUGH)

_Static_assert(sizeof(struct hrpinn_header) == 160, "the header's layout is fixed");
_Static_assert(sizeof(struct hrpinn_signal) == 56, "a signal's layout is fixed");
_Static_assert(sizeof(struct hrpinn_op) == 48, "an op's layout is fixed");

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

/* An integer that sorts as the double with these bits does. */
static __s64 rank(__u64 bits)
{
	return bits & SIGN ? -(__s64)(bits & ~SIGN) : (__s64)bits;
}

static const char *check_signal(const struct hrpinn_signal *signal)
{
	bool low_is_finite = bits_fit_float(signal->low);
	bool high_is_finite = bits_fit_float(signal->high);

	if (!is_text(signal->name, sizeof(signal->name), 0xff))
		return "a signal's name is not padded text";
	if (signal->padding || signal->flags > HRPINN_SIGNAL_WRAPS)
		return "a signal has unknown flags";
	if (!signal->flags)
		return NULL;
	if (signal->flags == HRPINN_SIGNAL_BOUNDED) {
		low_is_finite |= signal->low == (SIGN | INFINITE);
		high_is_finite |= signal->high == INFINITE;
	}
	if (!low_is_finite || !high_is_finite || rank(signal->low) >= rank(signal->high))
		return "a signal's limits are not finite floats in rising order";
	return NULL;
}

static const char *check_limits(const struct hrpinn_header *program)
{
	__u64 ops = 0;

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		ops += program->ops[entry];
	if (program->states > HRPINN_MAX_STATES)
		return "it has more than 32 states";
	if (program->inputs > HRPINN_MAX_INPUTS || program->outputs > HRPINN_MAX_OUTPUTS)
		return "it has more than 256 inputs or outputs";
	if (program->registers > HRPINN_MAX_REGISTERS)
		return "it has more than 4096 registers";
	return ops > HRPINN_MAX_OPS ? "it has more than 16384 ops" : NULL;
}

static const char *check_fields(const struct hrpinn_header *program)
{
	const struct hrpinn_signal *signal = hrpinn_signals(program);
	__u32 signals = program->states + program->inputs + program->outputs;
	__u32 unknown = program->flags & ~PROGRAM_FLAGS;
	const char *cause = NULL;

	for (size_t i = 0; i < sizeof(program->padding) / sizeof(__u32); i++)
		unknown |= program->padding[i];
	if (unknown)
		return "the header has unknown flags, or padding that is not zero";
	if (!is_text(program->summary, sizeof(program->summary), '~'))
		return "the summary is not padded ASCII text";
	if (!program->states && !program->outputs)
		return "it has neither states nor outputs";
	if (program->states ? !program->step || program->step >= INFINITE :
			      program->step || program->step_ns)
		return "the time step must be positive and finite with states, and 0 without";
	if (program->registers < hrpinn_fixed_registers(program))
		return "the registers cannot hold the states and inputs";
	if (hrpinn_ops_end(program) > program->size)
		return "it is truncated: the signals and ops do not fit";

	for (__u32 i = 0; i < signals && !cause; i++)
		cause = check_signal(&signal[i]);
	return cause;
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
	if (program->version != HRPINN_PROGRAM_VERSION)
		return "its format version is not known";
	if (program->size != size)
		return program->size > size ? "it is truncated: shorter than its header says" :
					      "it is longer than its header says";
	cause = check_limits(program);
	*too_large = cause;
	return cause ? cause : check_fields(program);
}
