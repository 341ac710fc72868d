// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The disassembler. */
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "module/engine/op.h"
#include "module/engine/values/bits.h"
#include "runtime/error.h"
#include "runtime/handle.h"

struct listing {
	FILE *out;
	const struct hrpinn_header *program;
};

/* With 15 digits if those give the same number back, as they do for what people write. */
static void put_number(const struct listing *listing, double number)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", number);
	fprintf(listing->out, "%.*g", strtod(text, NULL) == number ? 15 : 17, number);
}

/* State or input @number, where the inputs come twice if the program interpolates. */
static void put_given(const struct listing *listing, uint32_t number)
{
	const struct hrpinn_header *program = listing->program;
	bool at_end = number >= program->states + program->inputs;

	fprintf(listing->out, "%s%s",
		hrpinn_signals(program)[number - at_end * program->inputs].name,
		at_end ? "@end" : "");
}

static void put_double(const struct listing *listing, uint32_t number)
{
	const struct hrpinn_header *program = listing->program;
	struct hrpinn_doubles first = hrpinn_doubles(program);

	if (number >= first.scratch)
		fprintf(listing->out, "d%u", number - first.scratch);
	else if (number >= first.constants)
		put_number(listing, bits_double(hrpinn_value_of(program, number)));
	else if (number >= first.tunables)
		fputs(hrpinn_tunables(program)[number - first.tunables].name, listing->out);
	else if (number >= first.hidden && number < first.inputs)
		fprintf(listing->out, "hidden[%u]", number - first.hidden);
	else
		put_given(listing, number < first.hidden ? number : number - program->hidden);
}

static void put_register(const struct listing *listing, bool doubles, uint32_t number)
{
	if (doubles)
		put_double(listing, number);
	else if (number < hrpinn_fixed_registers(listing->program))
		put_given(listing, number);
	else
		fprintf(listing->out, "f%u", number);
}

static void put_block(const struct listing *listing, bool doubles, uint32_t first, uint32_t count)
{
	put_register(listing, doubles, first);
	if (count > 1) {
		fputs(count == 2 ? ", " : "..", listing->out);
		put_register(listing, doubles, first + count - 1);
	}
}

static void put_terms(const struct listing *listing, const struct hrpinn_op *op)
{
	const struct hrpinn_term *term = op_data(listing->program, op);

	put_double(listing, op->src[0]);
	for (uint32_t k = 0; k < op->count; k++, term++) {
		double weight = bits_double(term->weight);

		fputs(weight < 0 ? " - " : " + ", listing->out);
		if (fabs(weight) != 1) {
			put_number(listing, fabs(weight));
			fputc(' ', listing->out);
		}
		if (term->factor != HRPINN_NO_FACTOR) {
			put_double(listing, term->factor);
			fputc(' ', listing->out);
		}
		put_double(listing, term->x);
	}
}

static void put_sources(const struct listing *listing, const struct hrpinn_op *op)
{
	if (op_is_vector(op) || op_type(op)->reads == READS_BLOCK) {
		fputc(' ', listing->out);
		put_block(listing, op_reads_doubles(op), op->src[0], op->inputs);
		return;
	}
	for (uint32_t k = 0; k < op->inputs; k++) {
		fputs(k ? ", " : " ", listing->out);
		put_register(listing, op_reads_doubles(op),
			     hrpinn_op_source(listing->program, op, k));
	}
}

static void put_details(const struct listing *listing, const struct hrpinn_op *op)
{
	FILE *out = listing->out;

	if (op->code == HRPINN_OP_PHASE) {
		fputs("; weight ", out);
		put_number(listing, bits_double((uint64_t)op->value[1] << 32 | op->value[0]));
	} else if (op->code == HRPINN_OP_PAST || op->code == HRPINN_OP_PUSH) {
		fprintf(out, "; line at %u", op->value[0]);
	} else {
		for (uint32_t k = 0; k < op_type(op)->values; k++)
			fprintf(out, "%s %.9g", k ? "" : "; values", bits_float(op->value[k]));
	}
	if (op->flags)
		fprintf(out, "; %s", op->flags & HRPINN_OP_SPARSE ? "relu, sparse" : "relu");
	if (op->count)
		fprintf(out, "; count %u", op->count);
	if (op->same)
		fprintf(out, "; data of op %u", op->same - 1);
	else if (op->size)
		fprintf(out, "; %u bytes", op->size);
	if (op->skip)
		fprintf(out, "; may skip %u", op->skip);
}

static void put_op(const struct listing *listing, const struct hrpinn_op *op)
{
	fprintf(listing->out, "%6td  ", op - hrpinn_ops(listing->program));
	if (op->outputs) {
		put_block(listing, op_writes_doubles(op), op->dst, op->outputs);
		fputs(" = ", listing->out);
	}
	if (op->code == HRPINN_OP_TERMS) {
		put_terms(listing, op);
	} else {
		fputs(op_type(op)->name, listing->out);
		put_sources(listing, op);
		put_details(listing, op);
	}
	fputc('\n', listing->out);
}

/* @source is the register that gives its value, or -1. */
static void put_signal(const struct listing *listing, const char *kind,
		       const struct hrpinn_signal *signal, long source)
{
	FILE *out = listing->out;

	fprintf(out, "%s %s", kind, signal->name);
	if (signal->flags & (HRPINN_SIGNAL_BOUNDED | HRPINN_SIGNAL_WRAPS)) {
		fputs(signal->flags & HRPINN_SIGNAL_WRAPS ? " wraps [" : " in [", out);
		put_number(listing, bits_double(signal->low));
		fputs(", ", out);
		put_number(listing, bits_double(signal->high));
		fputc(']', out);
	}
	if (source >= 0) {
		fputs(" = ", out);
		put_register(listing, listing->program->version != HRPINN_PROGRAM_VERSION, source);
	}
	fprintf(out, "%s%s%s", signal->flags & HRPINN_SIGNAL_OPTIONAL ? " optional" : "",
		signal->flags & HRPINN_SIGNAL_ALARM ? " alarm" : "",
		signal->flags & HRPINN_SIGNAL_JACOBIAN ? " jacobian" : "");
}

static void put_signals(const struct listing *listing)
{
	const struct hrpinn_header *program = listing->program;
	const struct hrpinn_signal *signal = hrpinn_signals(program);
	bool floats = program->version == HRPINN_PROGRAM_VERSION;
	const __u64 *value = hrpinn_values(program) + program->hidden;

	for (uint32_t i = 0; i < hrpinn_signal_count(program); i++, signal++) {
		uint32_t j = i - program->states - program->inputs;

		if (i < program->states) {
			put_signal(listing, "state", signal,
				   signal->flags & HRPINN_SIGNAL_STARTS ? (long)signal->source :
									  -1);
		} else if (signal < hrpinn_outputs(program)) {
			put_signal(listing, "input", signal, -1);
		} else if (j < program->outputs) {
			put_signal(listing, "output", signal,
				   floats ? program->output_register + j : signal->source);
		} else {
			put_signal(listing, "tunable", signal, -1);
			fputs(" = ", listing->out);
			put_number(listing, bits_double(*value++));
		}
		fputc('\n', listing->out);
	}
}

static void put_program(const struct listing *listing, const uint32_t *cost)
{
	static const char *const entries[HRPINN_ENTRIES] = { "step", "outputs", "range" };
	const struct hrpinn_header *program = listing->program;
	FILE *out = listing->out;

	fprintf(out, "format %u, %u bytes: %s\nstep ", program->version, program->size,
		program->summary);
	put_number(listing, bits_double(program->step));
	fprintf(out, " s%s%s%s\n",
		program->flags & HRPINN_PROGRAM_INTERPOLATES ? ", interpolates" : "",
		program->flags & HRPINN_PROGRAM_FEEDTHROUGH ? ", feedthrough" : "",
		program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST ? ", outputs first" : "");
	fprintf(out, "%u floats, %u doubles of scratch, %u hidden values, %u in delay lines\n",
		program->registers, program->scratch, program->hidden, program->history);
	put_signals(listing);
	for (int entry = 0; entry < HRPINN_ENTRIES; entry++) {
		if (!program->ops[entry])
			continue;
		fprintf(out, "\n%s: at most %u cycles", entries[entry], cost[entry]);
		if (entry == HRPINN_ENTRY_RANGE) {
			fputs(", result in ", out);
			put_register(listing, program->version != HRPINN_PROGRAM_VERSION,
				     program->range_register);
		}
		fputc('\n', out);
		for (uint32_t k = 0; k < program->ops[entry]; k++)
			put_op(listing, hrpinn_entry_ops(program, entry) + k);
	}
}

static char *list(const struct hrpinn_header *program, const uint32_t *cost)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), own;
	struct listing listing = { .program = program };
	char *text = NULL;
	size_t size;

	listing.out = plain ? open_memstream(&text, &size) : NULL;
	if (listing.out) {
		own = uselocale(plain);
		put_program(&listing, cost);
		uselocale(own);
		if (ferror(listing.out) | fclose(listing.out)) {
			free(text);
			text = NULL;
		}
	}
	if (plain)
		freelocale(plain);
	if (!text)
		hrpinn_error_set(ENOMEM, "listing the program: %m");
	return text;
}

char *hrpinn_dump(const struct hrpinn *program)
{
	struct hrpinn_ioc_read read = { .size = program->header->size };
	char *text = NULL;
	void *image;

	if (program->fd < 0)
		return list(program->header, program->cost);
	image = hrpinn_allocate(read.size);
	if (!image)
		return NULL;
	read.image = (uintptr_t)image;
	if (ioctl(program->fd, HRPINN_IOC_READ, &read))
		hrpinn_error_set(errno, "reading the program: %m");
	else
		text = list(image, program->cost);
	free(image);
	return text;
}
