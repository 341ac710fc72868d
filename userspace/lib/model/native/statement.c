// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "model/native/statement.h"
#include "support/base.h"

#define FLOAT_ONE 0x3f800000
#define DOUBLE_ONE 0x3ff0000000000000ULL
#define SIGN_BIT (1ULL << 63)
#define MOST_INLINE_WEIGHTS 16 /* beyond that, the stages of a step share one function */

void put_real(FILE *out, __u64 bits)
{
	double value = double_of(bits);

	if (isfinite(value))
		fprintf(out, "(real)%a", value);
	else
		fputs(isnan(value) ? "REAL_NAN" :
		      value < 0	   ? "-REAL_INFINITY" :
				     "REAL_INFINITY",
		      out);
}

static void put_float(FILE *out, __u32 bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	fprintf(out, "%af", value);
}

static void put_place(FILE *out, const struct generator *generator, char file, __u32 number)
{
	fprintf(out, *generator->lane ? "%c[%u * LANES + l]" : "%c[%u]", file, number);
}

void put_double_place(FILE *out, const struct generator *generator, __u32 number)
{
	put_place(out, generator, 'd', number);
}

static bool is_constant(const struct generator *generator, __u32 number)
{
	struct hrpinn_doubles first = hrpinn_doubles(generator->program);

	return number >= first.constants && number < first.scratch;
}

void put_double(FILE *out, const struct generator *generator, __u32 number)
{
	const struct hrpinn_op *writer = generator->writer[number];

	if (writer)
		fprintf(out, "%c%u%s", "vw"[number - writer->dst], op_number(generator, writer),
			generator -> lane);
	else if (is_constant(generator, number))
		put_real(out, hrpinn_value_of(generator->program, number));
	else
		put_double_place(out, generator, number);
}

/* The number of the first op that has the data of @op and, if @wholly, computes the same from it. */
static unsigned int first_alike(const struct generator *generator, const struct hrpinn_op *op,
				bool wholly)
{
	const struct hrpinn_op *first = op->same ? hrpinn_ops(generator->program) : op;

	while (first->data != op->data ||
	       (wholly && (first->flags != op->flags ||
			   memcmp(first->value, op->value, sizeof(op->value)) != 0)))
		first++;
	return op_number(generator, first);
}

/* One op's text, and where it goes. */
struct pen {
	FILE *out;
	const struct generator *generator;
	const struct hrpinn_op *op;
};

/*
 * Writes @format. These stand for an unsigned argument:
 *
 *	%u itself   %d that double's value   %D its place   %f that float's place   %c a float's bits
 *
 * %r is the bits of a double, %s is a text, and these take no argument:
 *
 *	%v, %w the op's results   %n its number   %N its name   %p the prefix   %t its table
 */
static void say(const struct pen *pen, const char *format, ...)
{
	const struct generator *generator = pen->generator;
	unsigned int number = op_number(generator, pen->op);
	FILE *out = pen->out;
	va_list args;

	va_start(args, format);
	for (; *format; format++) {
		if (*format != '%') {
			fputc(*format, out);
			continue;
		}
		switch (*++format) {
		case 'u':
			fprintf(out, "%u", va_arg(args, unsigned int));
			break;
		case 'd':
			put_double(out, generator, va_arg(args, unsigned int));
			break;
		case 'D':
		case 'f':
			put_place(out, generator, *format == 'D' ? 'd' : 'f',
				  va_arg(args, unsigned int));
			break;
		case 'c':
			put_float(out, va_arg(args, unsigned int));
			break;
		case 'r':
			put_real(out, va_arg(args, __u64));
			break;
		case 's':
			fputs(va_arg(args, const char *), out);
			break;
		case 'v':
		case 'w':
			fprintf(out, "%c%u%s", *format, number, generator->lane);
			break;
		case 'n':
			fprintf(out, "%u", number);
			break;
		case 'N':
			fputs(op_type(pen->op)->name, out);
			break;
		case 'p':
			fputs(generator->prefix, out);
			break;
		default:
			if (generator->dialect == DIALECT_STANDALONE)
				fprintf(out, "&%s_table_%u", generator->prefix,
					first_alike(generator, pen->op, false));
			else
				fprintf(out, "at->image + %u", pen->op->data);
		}
	}
	va_end(args);
}

static struct pen pen_on(FILE *out, const struct pen *pen)
{
	return (struct pen){ out, pen->generator, pen->op };
}

/* Physics */

static void put_terms(const struct pen *pen)
{
	const struct hrpinn_term *term = op_data(pen->generator->program, pen->op);

	say(pen, "%v = %d;", pen->op->src[0]);
	for (__u32 k = 0; k < pen->op->count; k++, term++) {
		if (term->factor != HRPINN_NO_FACTOR)
			say(pen, " %v = value_terms(%v, %r, %d, %d);", term->weight, term->factor,
			    term->x);
		else if ((term->weight & ~SIGN_BIT) == DOUBLE_ONE)
			say(pen, term->weight & SIGN_BIT ? " %v -= %d;" : " %v += %d;", term->x);
		else
			say(pen, " %v = value_terms(%v, %r, 1, %d);", term->weight, term->x);
	}
}

/* Assigns the op's results, from the form of its function that @form names. */
static void put_call(const struct pen *pen, const char *form)
{
	const struct hrpinn_op *op = pen->op;

	say(pen, op->outputs > 1 ? "{ struct %N both = %s_%N(" : "%v = %s_%N(", form);
	for (__u32 k = 0; k < op->inputs; k++)
		say(pen, k ? ", %d" : "%d", op->src[k]);
	if (op->size)
		say(pen, ", %p_table_%u, %u", first_alike(pen->generator, op, false), op->count);
	if (op->code == HRPINN_OP_PAST)
		say(pen, ", at->history + %u, %u, *at->age", op->value[0], op->count);
	say(pen, op->outputs > 1 ? "); %v = both.sin; %w = both.cos; }" : ");");
}

static bool has_ordinary_form(const struct hrpinn_op *op)
{
	return op->code == HRPINN_OP_SINCOS || op->code == HRPINN_OP_EXPONENTIAL ||
	       op->code == HRPINN_OP_HYPERBOLIC || op->code == HRPINN_OP_LOGARITHM ||
	       op->code == HRPINN_OP_INVERSE_ROOT;
}

static void put_double_op(const struct statement *to, const struct pen *pen)
{
	const struct pen doubt = pen_on(to->doubt, pen), repair = pen_on(to->repair, pen);
	const struct hrpinn_op *op = pen->op;

	for (__u32 k = 0; k < op->outputs; k++)
		fprintf(to->declare, "\treal %c%u%s;\n", "vw"[k], op_number(pen->generator, op),
			*pen -> generator -> lane ? "[LANES]" : "");
	if (op->code == HRPINN_OP_TERMS) {
		put_terms(pen);
	} else if (op->code == HRPINN_OP_WIDEN) {
		say(pen, "%v = value_widen(%f);", op->src[0]);
	} else if (!has_ordinary_form(op)) {
		put_call(pen, "value");
	} else {
		put_call(pen, "ordinary");
		say(&doubt, "!%N_is_ordinary(%d)", op->src[0]);
		put_call(&repair, "careful");
	}
}

/* The states */

/* The array next[] holds the @count new values. */
static void put_commit(const struct pen *pen, __u32 count)
{
	const struct hrpinn_header *program = pen->generator->program;

	say(pen, "\n\tif (FAULTY || !commit(d, f, next, %u, %u, %s)) return 1; }", program->states,
	    count,
	    program->version == HRPINN_PROGRAM_VERSION ? "TINY_STATE_OF_FORMAT_1" : "TINY_STATE");
}

static void put_block_commit(const struct pen *pen)
{
	say(pen, "{ real next[%u * LANES];\n\tEACH_LANE {", pen->op->inputs);
	for (__u32 i = 0; i < pen->op->inputs; i++)
		say(pen, "\n\t\tnext[%u * LANES + l] = %d;", i, pen->op->src[0] + i);
	say(pen, " }");
	put_commit(pen, pen->op->inputs);
}

static void put_advance(const struct pen *pen)
{
	const struct hrpinn_header *program = pen->generator->program;
	const __u16 *list = advance_list(program, pen->op);
	__u32 states = program->states;

	say(pen, "{ real next[%u * LANES], sum;\n\tEACH_LANE {", states);
	for (__u32 j = 0; j < states; j++) {
		const __u64 *weight = (const __u64 *)op_data(program, pen->op) + j;

		/* An advance leaves no state at minus zero. */
		say(pen, "\n\t\tsum = %r;", *weight << 1 ? *weight : 0);
		for (__u32 i = 0; i < states + pen->op->inputs; i++) {
			weight += states;
			say(pen,
			    i < states ? " sum = value_terms(sum, %r, 1, %D);" :
					 " sum = value_terms(sum, %r, 1, %f);",
			    *weight, i < states ? i : list[i - states]);
		}
		say(pen, " next[%u * LANES + l] = sum;", j);
	}
	say(pen, " }");
	put_commit(pen, states);
}

static void put_state_op(const struct pen *pen)
{
	const struct hrpinn_op *op = pen->op;
	const struct hrpinn_signal *signal = hrpinn_signals(pen->generator->program);
	__u32 i = op->src[0];

	if (op->code == HRPINN_OP_COMMIT)
		put_block_commit(pen);
	else if (op->code == HRPINN_OP_ADVANCE)
		put_advance(pen);
	else if (op->code == HRPINN_OP_PUSH)
		say(pen, "value_push(%d, at->history + %u, %u, *at->age);", i, op->value[0],
		    op->count);
	else
		say(pen, "EACH_LANE { %D = value_%s(%D, %r, %r); %f = (float)%D; }", i,
		    signal[i].flags & HRPINN_SIGNAL_WRAPS ? "wrap" : "bound", i, signal[i].low,
		    signal[i].high, i, i);
}

/* Networks */

static void put_float_op(const struct pen *pen)
{
	const struct hrpinn_op *op = pen->op;
	const __u32 *value = op->value;

	if (op->code == HRPINN_OP_SUM) {
		say(pen, "{ float sum = %c;", value[3]);
		for (__u32 k = 0; k < op->inputs; k++)
			say(pen, " sum = madd(%c, %f, sum);", value[k], op->src[k]);
		say(pen, " %f = sum; }", op->dst);
	} else if (op->code == HRPINN_OP_DIFFERENCE) {
		say(pen, "%f = value_difference(%D, %D);", op->dst, op->src[0], op->src[1]);
	} else if (op->code == HRPINN_OP_PHASE) {
		say(pen, "%f = value_phase(%r, %D);", op->dst, value[0] | (__u64)value[1] << 32,
		    op->src[0]);
	} else if (op->code == HRPINN_OP_MUL && value[0] == FLOAT_ONE && value[2] == FLOAT_ONE &&
		   !value[1] && !value[3]) {
		say(pen, "%f = value_mul(%f, %f);", op->dst, op->src[0], op->src[1]);
	} else {
		say(pen, op->code == HRPINN_OP_CHECK ? "%f = (" : "%f = value_%N(", op->dst);
		for (size_t k = 0; k < op->inputs; k++)
			say(pen, "%smadd(%c, %f, %c)", k ? ", " : "", value[2 * k], op->src[k],
			    value[2 * k + 1]);
		say(pen, ");");
	}
}

/* Hyperpatches need most of the registers, or their chains of multiply-adds cannot overlap. */
static bool is_shared(const struct hrpinn_op *op)
{
	return op->size > MOST_INLINE_WEIGHTS * sizeof(float) && op->code != HRPINN_OP_REGIONS &&
	       op->code != HRPINN_OP_PATCHES;
}

/* The op's function, on the arrays that @y and @x name. */
static void put_vector_call(const struct pen *pen, const char *y, const char *x)
{
	const struct hrpinn_op *op = pen->op;

	if (is_shared(op)) {
		say(pen, "%p_%N_%u(%s, %s, %t, at->room)", first_alike(pen->generator, op, true), y,
		    x);
		return;
	}
	say(pen, op->size ? "value_%N(%s, %s, %t, " : "value_%N(%s, %s, 0, ", y, x);
	say(pen, "&%p_shape_%n)");
}

/* A batch copies each lane out and back. A lane without a patch is a fault, as when interpreted. */
static void put_batch_vector(const struct pen *pen)
{
	const struct hrpinn_op *op = pen->op;

	say(pen, "{ float x[%u + SPARE], y[%u + SPARE]; ", op->inputs, op->outputs);
	say(pen, "take_lane(x, &%f, %u); ", op->src[0], op->inputs);
	say(pen, op->skip ? "if (!" : "");
	put_vector_call(pen, "y", "x");
	say(pen, op->skip ? ") return 1; " : "; ");
	say(pen, "give_lane(&%f, y, %u); }", op->dst, op->outputs);
}

static void put_vector(const struct statement *to, const struct pen *pen)
{
	const struct pen doubt = pen_on(to->doubt, pen), repair = pen_on(to->repair, pen);
	const struct pen declare = pen_on(to->declare, pen);
	const struct hrpinn_op *op = pen->op;
	char *y __autofree = xasprintf("f + %u", op->dst),
		*x __autofree = xasprintf("f + %u", op->src[0]);

	if (op->skip) {
		say(&declare, "\t_Bool found%n;\n");
		say(pen, "found%n = ");
		say(&doubt, "!found%n");
		say(&repair, "if (!found%n && %p_layers_%n(d, f, at)) return 1;");
	}
	put_vector_call(pen, y, x);
	say(pen, ";");
}

bool op_vectorises(const struct hrpinn_op *op)
{
	return op->code == HRPINN_OP_TERMS || op->code == HRPINN_OP_QUOTIENT ||
	       op->code == HRPINN_OP_ROOT || op->code == HRPINN_OP_MAGNITUDE;
}

void put_statement(const struct statement *to, const struct generator *generator,
		   const struct hrpinn_op *op)
{
	const struct pen pen = { to->compute, generator, op };

	if (op_type(op)->writes == WRITES_STATES)
		put_state_op(&pen);
	else if (op_writes_doubles(op))
		put_double_op(to, &pen);
	else if (op->code == HRPINN_OP_NARROW)
		say(&pen, "%f = value_narrow(%d);", op->dst, op->src[0]);
	else if (!op_is_vector(op))
		put_float_op(&pen);
	else if (*generator->lane)
		put_batch_vector(&pen);
	else
		put_vector(to, &pen);
	if (op->code == HRPINN_OP_NARROW || op->code == HRPINN_OP_CHECK)
		say(&pen, " REQUIRE_FINITE(%f);", op->dst);
}

static void put_words(const struct pen *pen)
{
	const __u32 *word = op_data(pen->generator->program, pen->op);
	__u32 words = (pen->op->size + 3) / 4;

	say(pen, "static const TABLE(%u) %p_table_%n = { {", words);
	for (__u32 k = 0; k < words; k++) {
		__u32 bits = 0;

		memcpy(&bits, &word[k], MIN(sizeof(bits), pen->op->size - k * sizeof(bits)));
		fprintf(pen->out, k % 8 ? " %#x," : "\n\t%#x,", bits);
	}
	say(pen, "\n} };\n");
}

static void put_reals(const struct pen *pen)
{
	const __u64 *bits = op_data(pen->generator->program, pen->op);

	say(pen, "static const real %p_table_%n[] = {");
	for (__u32 k = 0; k < pen->op->count; k++)
		say(pen, k % 4 ? " %r," : "\n\t%r,", bits[k]);
	say(pen, "\n};\n");
}

void put_definitions(FILE *out, const struct generator *generator, const struct hrpinn_op *op)
{
	const struct pen pen = { out, generator, op };

	if (!op->same && (op->code == HRPINN_OP_INTERVAL || op->code == HRPINN_OP_ELEMENT))
		put_reals(&pen);
	if (!op_is_vector(op) ||
	    (is_shared(op) && first_alike(generator, op, true) != op_number(generator, op)))
		return;
	if (!op->same && op->size && generator->dialect == DIALECT_STANDALONE)
		put_words(&pen);
	say(&pen,
	    "static const struct shape %p_shape_%n = { %u, %u, %u, %u, { %c, %c, %c, %c }, 0 };\n",
	    op->inputs, op->outputs, op->count, op->flags, op->value[0], op->value[1], op->value[2],
	    op->value[3]);
	if (is_shared(op))
		say(&pen, "SHARED_OP(%s, %p_%N_%n, value_%N, %p_shape_%n)\n",
		    op->skip ? "_Bool, return" : "void, ");
}
