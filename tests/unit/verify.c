// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The verifier: one spoiled field and one cause at a time. */
#include "module/engine/op.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/support/scratch.h"

#define NOT_A_NUMBER 0x7fc00000

static struct hrpinn_header *sample[SAMPLES_OF_PROGRAMS];

static struct hrpinn_op *op_of(enum sample which, enum hrpinn_opcode code)
{
	struct hrpinn_op *op = (struct hrpinn_op *)hrpinn_ops(sample[which]);

	for (; op < hrpinn_entry_ops(sample[which], HRPINN_ENTRIES); op++)
		if (op->code == code)
			return op;
	return NULL;
}

static void *data_of(enum sample which, enum hrpinn_opcode code)
{
	assert_non_null(op_of(which, code));
	return (char *)sample[which] + op_of(which, code)->data;
}

static void expect_cause(enum sample which, size_t size, const char *cause, int line)
{
	struct hrpinn_verdict verdict;

	if (hrpinn_verify(sample[which], size, &verdict) || !strstr(verdict.cause, cause))
		fail_msg("line %d: found '%s'; expected '%s'", line, verdict.cause ?: "", cause);
}

#define REFUSED(which, field, value, cause)                    \
	do {                                                   \
		size_t size = sample[which]->size;             \
		typeof(field) *place = &(field), was = *place; \
                                                               \
		*place = (value);                              \
		expect_cause(which, size, cause, __LINE__);    \
		*place = was;                                  \
	} while (0)

TEST(samples_are_accepted_and_hold_every_op)
{
	struct hrpinn_verdict verdict;

	for (int which = 0; which < SAMPLES_OF_PROGRAMS; which++) {
		assert_true(hrpinn_verify(sample[which], sample[which]->size, &verdict));
		assert_true(verdict.cost[HRPINN_ENTRY_STEP] > 0);
	}
	for (int code = 0; code < HRPINN_OPCODES; code++) {
		bool found = false;

		for (int which = 0; which < SAMPLES_OF_PROGRAMS; which++)
			found |= op_of(which, code) != NULL;
		if (!found)
			fail_msg("no sample has op %d", code);
	}
}

TEST(headers_and_signals)
{
	const enum sample which = SAMPLE_PHYSICS;
	struct hrpinn_header *header = sample[which];
	struct hrpinn_signal *signal = (struct hrpinn_signal *)hrpinn_signals(header);

	expect_cause(which, sizeof(*header) - 1, "truncated", __LINE__);
	expect_cause(which, header->size - 1, "truncated", __LINE__);
	expect_cause(which, HRPINN_MAX_PROGRAM_SIZE + 1, "64 MiB", __LINE__);
	REFUSED(which, header->size, header->size - 1, "longer");
	REFUSED(which, header->magic, 0, "magic");
	REFUSED(which, header->version, 3, "version");
	REFUSED(which, header->flags, 8, "unknown flags");
	REFUSED(which, header->padding[1], 1, "padding");
	REFUSED(which, header->summary[0], '\033', "summary");
	REFUSED(which, header->step, 0, "time step");
	REFUSED(which, header->states, 129, "128 states");
	REFUSED(which, header->inputs, 1025, "1024 inputs");
	REFUSED(which, header->registers, 16385, "16384 registers");
	REFUSED(which, header->registers, 5, "cannot hold");
	REFUSED(which, header->ops[1], 0xffffffff, "65535 ops");
	REFUSED(which, header->ops[2], 1000, "do not fit");
	REFUSED(which, header->output_register, 0xffffffff, "output's register");
	REFUSED(which, header->flags, HRPINN_PROGRAM_INTERPOLATES, "holds no value");
	REFUSED(which, signal->name[31], 'x', "name");
	REFUSED(which, signal->flags, 3, "unknown flags");
	REFUSED(which, signal->low, signal->high, "rising order");
	REFUSED(which, signal->high, 0x7ff0000000000000, "finite");
	REFUSED(which, signal->flags, 0, "has no limits");
	REFUSED(SAMPLE_REGIONS, sample[SAMPLE_REGIONS]->range_register, 4000, "range register");
}

TEST(scalar_ops_and_states)
{
	const enum sample which = SAMPLE_PHYSICS;
	struct hrpinn_op *op = op_of(which, HRPINN_OP_MUL);
	struct hrpinn_op *advance = op_of(which, HRPINN_OP_ADVANCE);
	__u64 *weight = data_of(which, HRPINN_OP_ADVANCE);

	REFUSED(which, op->code, HRPINN_OPCODES, "not known");
	REFUSED(which, op->inputs, 3, "number of inputs");
	REFUSED(which, op->src[2], 1, "does not use");
	REFUSED(which, op->skip, 1, "does not use");
	REFUSED(which, op->value[1], NOT_A_NUMBER, "not finite");
	REFUSED(which, op->src[1], sample[which]->registers, "holds no value");
	REFUSED(which, op->dst, 5, "writes a state");
	REFUSED(which, op->dst, sample[which]->registers, "does not exist");
	REFUSED(which, op_of(which, HRPINN_OP_DIFFERENCE)->src[1], 4, "names a state");
	REFUSED(which, advance->data, advance->data + 8, "misaligned");
	REFUSED(which, advance->data, 16, "overlaps");
	REFUSED(which, advance->size, 0xffffff00, "outside");
	REFUSED(which, advance->size, advance->size - 2, "size");
	REFUSED(which, weight[3], 0x7ff0000000000000, "not finite");
	REFUSED(which, ((__u16 *)weight)[advance->size / 2 - 1], 4000, "holds no value");
}

TEST(the_parts_of_format_2)
{
	const enum sample which = SAMPLE_LANGUAGE;
	struct hrpinn_header *header = sample[which], *old = sample[SAMPLE_PHYSICS];
	struct hrpinn_signal *signal = (struct hrpinn_signal *)hrpinn_signals(header);
	struct hrpinn_signal *output = (struct hrpinn_signal *)hrpinn_outputs(header);
	struct hrpinn_doubles first = hrpinn_doubles(header);
	__u64 *value = (__u64 *)hrpinn_values(header);

	REFUSED(SAMPLE_PHYSICS, old->constants, 1, "unknown flags");
	REFUSED(SAMPLE_PHYSICS, old->flags, old->flags | HRPINN_PROGRAM_OUTPUTS_FIRST,
		"unknown flags");
	REFUSED(SAMPLE_PHYSICS, op_of(SAMPLE_PHYSICS, HRPINN_OP_ABS)->code, HRPINN_OP_ROOT,
		"in format 1");
	REFUSED(which, header->tunables, 1025, "1024 tunable");
	REFUSED(which, header->hidden, 8193, "8192 hidden");
	REFUSED(which, header->history, (1 << 19) + 1, "delay lines");
	REFUSED(which, header->scratch, 16385, "16384 registers");
	REFUSED(which, header->constants, 16384, "do not fit");
	REFUSED(which, header->scratch, header->scratch - 1, "does not exist");
	REFUSED(which, header->flags, HRPINN_PROGRAM_INTERPOLATES, "holds no value");
	REFUSED(which, signal[0].flags, HRPINN_SIGNAL_OPTIONAL, "unknown flags");
	REFUSED(which, signal[0].source, 1, "no use for");
	REFUSED(which, signal[1].source, first.scratch, "starts from neither");
	REFUSED(which, signal[1].high, 0x4800000000000000, "finite floats");
	REFUSED(which, output->source, first.end, "output's register");
	REFUSED(which, output->source, first.inputs + 1, "output's register");
	REFUSED(which, value[0], 0x4018000000000000, "outside its bounds");
	REFUSED(SAMPLE_FILTER, *(__u64 *)hrpinn_values(sample[SAMPLE_FILTER]), 0x7ff0000000000000,
		"hidden value");
	REFUSED(SAMPLE_FILTER, sample[SAMPLE_FILTER]->flags, HRPINN_PROGRAM_FEEDTHROUGH,
		"holds no value");
}

TEST(ops_on_doubles)
{
	const enum sample which = SAMPLE_LANGUAGE;
	struct hrpinn_op *sum = op_of(which, HRPINN_OP_TERMS),
			 *commit = op_of(which, HRPINN_OP_COMMIT);
	struct hrpinn_op *past = op_of(SAMPLE_FILTER, HRPINN_OP_PAST);
	struct hrpinn_term *term = data_of(which, HRPINN_OP_TERMS);
	struct hrpinn_doubles first = hrpinn_doubles(sample[which]);

	REFUSED(which, sum->count, HRPINN_MAX_TERMS + 1, "number of");
	REFUSED(which, sum->size, sum->size - 16, "size");
	REFUSED(which, sum->dst, first.scratch - 1, "a constant");
	REFUSED(which, term->weight, 0x7ff0000000000000, "not finite");
	REFUSED(which, term->padding, 1, "does not use");
	REFUSED(which, term->x, sum->dst, "holds no value");
	REFUSED(which, term->x, HRPINN_NO_FACTOR, "holds no value");
	REFUSED(which, term->factor, first.end, "holds no value");
	REFUSED(which, op_of(which, HRPINN_OP_SINCOS)->dst, first.end - 1, "does not exist");
	REFUSED(which, op_of(which, HRPINN_OP_INTERVAL)->count, 5, "size");
	REFUSED(which, op_of(which, HRPINN_OP_ELEMENT)->count, 0, "number of");
	REFUSED(which, commit->inputs, 3, "number of inputs");
	REFUSED(which, commit->src[0], 0, "other than scratch");
	REFUSED(which, commit->src[0], first.end - 1, "holds no value");
	REFUSED(which, commit[-1], *commit, "not the last");
	REFUSED(SAMPLE_FILTER, past->count, 3, "power of two");
	REFUSED(SAMPLE_FILTER, past->value[0], 1, "outside the history");
	REFUSED(SAMPLE_FILTER, *past, *op_of(SAMPLE_FILTER, HRPINN_OP_PUSH), "outside a step");
}

/* The registers are followed in windows, and a later one must be as strict as the first. */
TEST(high_registers_are_followed_too)
{
	const enum sample which = SAMPLE_LANGUAGE;
	__u16 scratch = sample[which]->scratch;

	sample[which]->scratch = HRPINN_MAX_REGISTERS;
	for (int number = 4095; number < HRPINN_MAX_REGISTERS; number += 4097)
		REFUSED(which, op_of(which, HRPINN_OP_ROOT)->src[0], number, "holds no value");
	sample[which]->scratch = scratch;
}

TEST(dense_layers)
{
	const enum sample which = SAMPLE_DENSE;
	struct hrpinn_op *op = op_of(which, HRPINN_OP_DENSE), *again = op;

	while (!again->same)
		again++;
	assert_true(op[1].flags & HRPINN_OP_SPARSE);
	REFUSED(which, op->outputs, 1025, "number of inputs or outputs");
	REFUSED(which, op->outputs, 12, "size");
	REFUSED(which, op->flags, HRPINN_OP_SPARSE, "does not use");
	REFUSED(which, op[1].dst, op[1].src[0], "registers that it reads");
	REFUSED(which, op[1].src[0], op[1].src[0] + 1, "holds no value");
	REFUSED(which, ((__u32 *)data_of(which, HRPINN_OP_DENSE))[20], NOT_A_NUMBER, "not finite");
	REFUSED(which, again->same, 1000, "come before");
	REFUSED(which, again->outputs, 14, "another shape");
}

TEST(pieces)
{
	const enum sample which = SAMPLE_PIECES;
	struct hrpinn_op *op = op_of(which, HRPINN_OP_PIECES);
	struct hrpinn_curve *curve = data_of(which, HRPINN_OP_PIECES);
	__u32 *index = (__u32 *)(curve + op->inputs);

	REFUSED(which, op->count, 96, "buckets");
	REFUSED(which, curve->pieces, 0, "no pieces");
	REFUSED(which, curve[2].pieces, curve[2].pieces + 1, "where they belong");
	REFUSED(which, curve->starts, curve->starts + 2, "where they belong");
	REFUSED(which, curve->scale, NOT_A_NUMBER, "not finite");
	REFUSED(which, index[7], curve->starts, "no piece of its curve");
	REFUSED(which, index[7], curve[1].starts, "no piece of its curve");
	REFUSED(which, index[7], curve[1].starts - 4, "no piece of its curve");
}

TEST(every_path_through_regions_ends)
{
	const enum sample which = SAMPLE_REGIONS;
	struct hrpinn_regions *table = data_of(which, HRPINN_OP_REGIONS);
	struct hrpinn_plane *plane = (struct hrpinn_plane *)(table + 1);

	assert_true(table->levels >= 2);
	REFUSED(which, plane[0].child[1], 0, "later level");
	REFUSED(which, plane[table->level_start[1]].child[0], 0, "later level");
	REFUSED(which, plane[0].child[0], table->planes, "later level");
	REFUSED(which, *(__u16 *)(plane + table->planes), table->planes, "a cell leads");
	REFUSED(which, table->levels, HRPINN_MAX_LEVELS + 1, "too many levels");
	REFUSED(which, table->level_start[1], 0xffff, "out of order");
	REFUSED(which, table->planes, table->planes + 1, "size");
	REFUSED(which, plane[1].c, NOT_A_NUMBER, "not finite");
}

TEST(both_paths_past_patches_are_sound)
{
	const enum sample which = SAMPLE_PATCHES;
	struct hrpinn_patch *patch = data_of(which, HRPINN_OP_PATCHES);
	struct hrpinn_op *op = op_of(which, HRPINN_OP_PATCHES);

	REFUSED(which, op->skip, 0, "skip no op");
	REFUSED(which, op->skip, op->skip + 1, "may be skipped");
	REFUSED(which, op->skip, op->skip - 1, "holds no value");
	REFUSED(which, op->dst, op->dst + 1, "holds no value");
	REFUSED(which, op->count, op->count + 1, "size");
	REFUSED(which, patch->missing, 2, "neither");
	REFUSED(which, patch->c[14], NOT_A_NUMBER, "not finite");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_are_accepted_and_hold_every_op),
		cmocka_unit_test(headers_and_signals),
		cmocka_unit_test(scalar_ops_and_states),
		cmocka_unit_test(the_parts_of_format_2),
		cmocka_unit_test(ops_on_doubles),
		cmocka_unit_test(high_registers_are_followed_too),
		cmocka_unit_test(dense_layers),
		cmocka_unit_test(pieces),
		cmocka_unit_test(every_path_through_regions_ends),
		cmocka_unit_test(both_paths_past_patches_are_sound),
	};

	for (int which = 0; which < SAMPLES_OF_PROGRAMS; which++)
		sample[which] = sample_program(which);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
