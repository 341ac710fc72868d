// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A program's Jacobians are its last outputs, with names such as "B[3,0]". */
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/hrpinn_jacobian.h"

struct hrpinn_jacobian {
	struct hrpinn *program;
	struct hrpinn_sparsity sparsity;
	uint32_t *row, *column;
	double values[]; /* room for one row */
};

static size_t width_of(const struct hrpinn_sparsity *sparsity)
{
	return sparsity->states + sparsity->outputs + sparsity->entries;
}

/* A program may come from anywhere, so its names are checked before they index a matrix. */
static int place_entry(struct hrpinn_jacobian *jacobian, uint32_t k, const char *name)
{
	const struct hrpinn_sparsity *sparsity = &jacobian->sparsity;
	bool lower = name[0] == 'C' || name[0] == 'D', right = name[0] == 'B' || name[0] == 'D';
	unsigned long row, column;
	char *end;

	if (name[0] < 'A' || name[0] > 'D' || name[1] != '[')
		goto malformed;
	row = strtoul(name + 2, &end, 10);
	if (*end != ',' || row >= (lower ? sparsity->outputs : sparsity->states))
		goto malformed;
	column = strtoul(end + 1, &end, 10);
	if (*end != ']' || column >= (right ? sparsity->inputs : sparsity->states))
		goto malformed;
	jacobian->row[k] = row + (lower ? sparsity->states : 0);
	jacobian->column[k] = column + (right ? sparsity->states : 0);
	return 0;

malformed:
	return fail(EINVAL, "the program's output %s names no entry of A, B, C or D", name);
}

static uint32_t count_entries(const struct hrpinn *program)
{
	const struct hrpinn_info *info = hrpinn_info(program);
	uint32_t end = info->states + info->inputs + info->outputs, entries = 0;
	struct hrpinn_signal_info signal;

	while (entries < info->outputs &&
	       !hrpinn_signal_info(program, end - 1 - entries, &signal) &&
	       signal.flags & HRPINN_IS_JACOBIAN)
		entries++;
	return entries;
}

struct hrpinn_jacobian *hrpinn_jacobian_open(struct hrpinn *program)
{
	const struct hrpinn_info *info = hrpinn_info(program);
	uint32_t entries = count_entries(program), width = info->states + info->outputs;
	struct hrpinn_jacobian *jacobian;

	if (!entries || !info->outputs_first) {
		hrpinn_error_set(
			EINVAL,
			"the program has no Jacobians; \"hrpinnctl export --jacobians\" makes one that has");
		return NULL;
	}
	jacobian =
		malloc(sizeof(*jacobian) + width * sizeof(double) + 2 * sizeof(uint32_t) * entries);
	if (!jacobian) {
		hrpinn_error_set(ENOMEM, "%m");
		return NULL;
	}
	jacobian->program = program;
	jacobian->row = (uint32_t *)(jacobian->values + width);
	jacobian->column = jacobian->row + entries;
	jacobian->sparsity = (struct hrpinn_sparsity){
		.states = info->states,
		.inputs = info->inputs,
		.outputs = info->outputs - entries,
		.entries = entries,
		.row = jacobian->row,
		.column = jacobian->column,
	};
	for (uint32_t k = 0; k < entries; k++) {
		if (place_entry(jacobian, k,
				hrpinn_signal_name(program, width + info->inputs - entries + k))) {
			free(jacobian);
			return NULL;
		}
	}
	return jacobian;
}

void hrpinn_jacobian_close(struct hrpinn_jacobian *jacobian)
{
	free(jacobian);
}

const struct hrpinn_sparsity *hrpinn_jacobian_sparsity(const struct hrpinn_jacobian *jacobian)
{
	return &jacobian->sparsity;
}

void hrpinn_jacobian_expand(const struct hrpinn_jacobian *jacobian, const double *rows,
			    uint64_t count, const struct hrpinn_matrices *matrices)
{
	const struct hrpinn_sparsity *sparsity = &jacobian->sparsity;
	double *const block[2][2] = { { matrices->A, matrices->B }, { matrices->C, matrices->D } };
	const size_t n = sparsity->states, height[] = { n, sparsity->outputs };
	const size_t width[] = { n, sparsity->inputs };

	for (int lower = 0; lower < 2; lower++)
		for (int right = 0; right < 2; right++)
			if (block[lower][right])
				memset(block[lower][right], 0,
				       count * height[lower] * width[right] * sizeof(double));
	for (uint64_t step = 0; step < count; step++, rows += width_of(sparsity)) {
		for (uint32_t k = 0; k < sparsity->entries; k++) {
			size_t i = sparsity->row[k], j = sparsity->column[k];
			size_t lower = i >= n, right = j >= n;
			double *to = block[lower][right];

			if (to)
				to[(step * height[lower] + i - lower * n) * width[right] + j -
				   right * n] = rows[n + sparsity->outputs + k];
		}
	}
}

int hrpinn_jacobian_step(struct hrpinn_jacobian *jacobian, double *state, const double *inputs,
			 double *outputs, const struct hrpinn_matrices *matrices)
{
	const struct hrpinn_sparsity *sparsity = &jacobian->sparsity;
	double *given = jacobian->values + sparsity->states;
	int ret = hrpinn_step_double(jacobian->program, state, inputs, given);

	if (!ret && outputs)
		memcpy(outputs, given, sparsity->outputs * sizeof(*outputs));
	if (!ret && matrices)
		hrpinn_jacobian_expand(jacobian, jacobian->values, 1, matrices);
	return ret;
}

/* A rollout's last row would be for a state that no step leaves, so the last step is a single one. */
int hrpinn_jacobian_rollout(struct hrpinn_jacobian *jacobian, double *state, uint64_t steps,
			    const double *inputs, double *rows, struct hrpinn_result *result)
{
	const struct hrpinn_rollout_double rollout = {
		.state = state,
		.steps = steps ? steps - 1 : 0,
		.inputs = inputs,
		.input_rows = steps,
		.rows = rows,
		.every = 1,
		.flags = HRPINN_FIRST_ROW,
	};
	int ret;

	if (result)
		*result = (struct hrpinn_result){};
	if (!steps)
		return 0;
	ret = hrpinn_rollout_double(jacobian->program, &rollout, result);
	ret = ret   ?:
		      hrpinn_step_double(jacobian->program, state,
					 inputs + rollout.steps * jacobian->sparsity.inputs, NULL);
	if (!ret && result)
		result->steps++;
	return ret;
}
