// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/host/host.h"
#include "hrpinnctl/common/scenario.h"
#include "hrpinnctl/bench/workload.h"

#define FNV_BASIS 0x811c9dc5
#define FNV_PRIME 0x01000193

const char *const workload_mode_names[] = { "residual", "step", "closed-loop", "call", NULL };

static void draw_points(struct workload *workload)
{
	unsigned int states = hrpinn_runner_info(workload->runner)->states,
		     inputs = hrpinn_runner_info(workload->runner)->inputs;
	struct rng rng = rng_seed(1, 0);

	for (unsigned int i = 0; i < states + inputs; i++) {
		double low, high;

		hrpinn_runner_typical_range(workload->runner, i, &low, &high);
		for (size_t point = 0; point < WORKLOAD_POINTS; point++) {
			double value = rng_uniform(&rng, low, high);

			if (i < states)
				workload->states[point * states + i] = value;
			else
				workload->inputs[point * inputs + i - states] = value;
		}
	}
}

void workload_init(struct workload *workload, struct hrpinn_runner *runner, enum workload_mode mode,
		   const char *state)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	size_t points = WORKLOAD_POINTS;

	*workload = (struct workload){
		.runner = runner,
		.mode = mode,
		.start = NEW(double, info->states),
		.states = NEW(double, points * info->states),
		.next_states = NEW(double, points * info->states),
		.inputs = NEW(double, points * info->inputs),
		.outputs = NEW(double, points * info->outputs),
	};
	draw_points(workload);
	if (mode == WORKLOAD_CLOSED_LOOP)
		scenario_typical_state(runner, state, workload->start);
}

void workload_release(struct workload *workload)
{
	hrpinn_runner_close(workload->runner);
	free(workload->start);
	free(workload->states);
	free(workload->next_states);
	free(workload->inputs);
	free(workload->outputs);
	free(workload->sample);
}

unsigned int workload_sample_size(const struct workload *workload)
{
	return workload->mode == WORKLOAD_CALL ? 1 : WORKLOAD_POINTS;
}

static int roll_out(struct workload *workload, uint32_t flags, struct hrpinn_result *result)
{
	bool closed = workload->mode == WORKLOAD_CLOSED_LOOP;
	const struct hrpinn_trajectory rollout = {
		.state = workload->next_states,
		.steps = closed ? WORKLOAD_POINTS : WORKLOAD_POINTS - 1,
		.inputs = workload->inputs,
		.input_rows = WORKLOAD_POINTS,
		.rows = closed ? NULL : workload->outputs,
		.every = closed ? 0 : 1,
		.flags = closed ? flags : HRPINN_FIRST_ROW,
	};

	memcpy(rollout.state, workload->start,
	       hrpinn_runner_info(workload->runner)->states * sizeof(double));
	return hrpinn_runner_rollout(workload->runner, &rollout, &cli_silent, result);
}

static int step_each(struct workload *workload, size_t first, size_t count)
{
	const struct hrpinn_info *info = hrpinn_runner_info(workload->runner);
	int ret = 0;

	for (size_t point = first; point < first + count && !ret && !cli_interrupted(); point++)
		ret = hrpinn_runner_step(workload->runner,
					 workload->next_states + point * info->states,
					 workload->inputs + point * info->inputs,
					 workload->outputs + point * info->outputs);
	return ret;
}

static uint32_t hash(uint32_t sum, const void *data, size_t size)
{
	for (const uint8_t *byte = data; size--; byte++)
		sum = (sum ^ *byte) * FNV_PRIME;
	return sum;
}

int workload_pass(struct workload *workload)
{
	bool by_steps = workload->mode == WORKLOAD_STEP || workload->mode == WORKLOAD_CALL;
	const struct hrpinn_info *info = hrpinn_runner_info(workload->runner);
	size_t state_bytes = sizeof(double) * WORKLOAD_POINTS * info->states;
	size_t size = workload_sample_size(workload);
	struct hrpinn_result result = {};
	uint32_t checksum;

	memcpy(workload->next_states, workload->states, state_bytes);
	for (size_t point = 0; point < WORKLOAD_POINTS; point += size) {
		uint64_t start_ns = host_clock_ns(CLOCK_MONOTONIC);
		int ret = by_steps ? step_each(workload, point, size) :
				     roll_out(workload, 0, &result);
		uint64_t ns = host_clock_ns(CLOCK_MONOTONIC) - start_ns;

		if (ret == -ERANGE && workload->mode == WORKLOAD_CLOSED_LOOP)
			return fail(ERANGE, "blew up at step %d; --state gives another start",
				    (int)result.steps + 1);
		if (ret)
			return ret;
		*APPEND(workload->sample, workload->samples) = (double)ns;
	}

	checksum = hash(hash(FNV_BASIS, workload->next_states, state_bytes), workload->outputs,
			sizeof(double) * WORKLOAD_POINTS * info->outputs);
	if (workload->passes++ && checksum != workload->checksum)
		return fail(EIO, "two passes over the same points gave different results");
	workload->checksum = checksum;
	return 0;
}

double workload_cycles(struct workload *workload)
{
	struct hrpinn_result result;

	if (workload->mode != WORKLOAD_CLOSED_LOOP ||
	    hrpinn_runner_backend(workload->runner) != HRPINN_RUN_KERNEL ||
	    roll_out(workload, HRPINN_COUNT_CYCLES, &result) || !result.counted)
		return NAN;
	return (double)result.cycles / WORKLOAD_POINTS;
}
