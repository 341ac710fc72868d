// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "native.h"

#define WHOLE_LINES(size) (((size) + HRPINN_PROGRAM_ALIGN - 1) & -(size_t)HRPINN_PROGRAM_ALIGN)

/* Each side has a state, and then two rows. */
struct hrpinn_trial {
	const struct hrpinn_header *program;
	struct hrpinn_machine *machine[2];
	__u64 *inputs, *side[2];
	__u64 random;
	__u32 steps;
};

static size_t side_length(const struct hrpinn_header *program)
{
	return 3 * program->states + 2 * program->outputs;
}

size_t hrpinn_trial_size(const struct native_code *code)
{
	const struct hrpinn_header *program = code->image;

	return WHOLE_LINES(sizeof(struct hrpinn_trial)) + 2 * hrpinn_machine_size(program) +
	       2 * (program->inputs + side_length(program)) * sizeof(__u64);
}

struct hrpinn_trial *hrpinn_trial_init(void *memory, const struct native_code *code)
{
	const struct hrpinn_header *program = code->image;
	char *next = (char *)memory + WHOLE_LINES(sizeof(struct hrpinn_trial));
	struct hrpinn_trial *trial = memory;

	*trial = (struct hrpinn_trial){ .program = program };
	for (int k = 0; k < 2; k++, next += hrpinn_machine_size(program))
		trial->machine[k] = hrpinn_machine_init(next, program);
	hrpinn_machine_use_native(trial->machine[1], code);
	trial->inputs = (__u64 *)next;
	trial->side[0] = trial->inputs + 2 * (size_t)program->inputs;
	trial->side[1] = trial->side[0] + side_length(program);
	return trial;
}

/*
 * The bits of a double, from a linear congruential generator. Steps take turns between numbers near
 * 1 and of any usual size, and between positive ones and those of either sign.
 */
static __u64 draw(struct hrpinn_trial *trial)
{
	__u64 bits, exponent;

	trial->random = trial->random * 6364136223846793005ULL + 1442695040888963407ULL;
	bits = trial->random >> 6;
	exponent = trial->steps & 1 ? 1017 + (bits >> 52 & 15) : 1020 + (bits >> 52 & 3);
	return (trial->steps & 2 ? bits >> 57 << 63 : 0) | exponent << 52 | bits << 12 >> 12;
}

bool hrpinn_trial_step(struct hrpinn_trial *trial)
{
	const struct hrpinn_header *program = trial->program;
	size_t length = side_length(program);
	struct hrpinn_run run[2];

	for (size_t i = 0; i < 2 * (size_t)program->inputs; i++)
		trial->inputs[i] = draw(trial);
	for (size_t i = 0; i < length; i++)
		trial->side[0][i] = trial->side[1][i] = i < program->states ? draw(trial) : 0;
	trial->steps++;
	for (int k = 0; k < 2; k++) {
		run[k] = (struct hrpinn_run){
			.state = (double *)trial->side[k],
			.double_inputs = (const double *)trial->inputs,
			.input_rows = 2,
			.double_rows = (double *)trial->side[k] + program->states,
			.every = 1,
			.flags = HRPINN_RUN_FIRST_ROW | HRPINN_RUN_CHECK_RANGE | HRPINN_RUN_DOUBLES,
		};
		hrpinn_machine_run(trial->machine[k], &run[k], 1);
		if (run[k].fault)
			hrpinn_machine_reset(trial->machine[k]);
	}
	for (size_t i = 0; i < length; i++)
		if (trial->side[0][i] != trial->side[1][i])
			return false;
	return run[0].fault == run[1].fault && run[0].out_of_range == run[1].out_of_range;
}
