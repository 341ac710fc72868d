// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The C side of scripts/bench/python: the least CPU time, in nanoseconds, of a rollout of 10,000
 * steps with all its rows. First comes the call that Python makes, then the same without checks.
 *
 * usage: rollout MODEL
 */
#include <err.h>
#include <math.h>

#include "support/base.h"
#include "support/host/host.h"
#include "model/hrpinn_model.h"

#define STEPS 10000
#define TRIES 100

static double least_ns(struct hrpinn_runner *runner, bool check)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	double *rows __autofree = NEW(double, (STEPS + 1) * (size_t)(info->states + info->outputs));
	double *inputs __autofree = NEW(double, info->inputs);
	double *state __autofree = NEW(double, info->states);
	const struct hrpinn_trajectory run = {
		.state = state,
		.steps = STEPS,
		.inputs = inputs,
		.input_rows = 1,
		.every = 1,
		.rows = rows,
		.flags = HRPINN_FIRST_ROW | (check ? HRPINN_CHECK_RANGE : 0),
	};
	double least = INFINITY;

	for (int try = 0; try < TRIES; try++) {
		uint64_t start_ns;

		for (uint32_t i = 0; i < info->states; i++)
			state[i] = hrpinn_runner_signals(runner)[i].value + 0.5;
		start_ns = host_clock_ns(CLOCK_THREAD_CPUTIME_ID);
		if ((check && hrpinn_runner_check_step(runner, state, inputs)) ||
		    hrpinn_runner_rollout(runner, &run, NULL, NULL))
			errx(1, "%s", hrpinn_error());
		least = fmin(least, (double)(host_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));
	}
	return least;
}

int main(int argc, char **argv)
{
	const struct hrpinn_runner_options options = { .backend = HRPINN_RUN_USER };
	struct hrpinn_runner *runner;

	if (argc != 2)
		errx(2, "usage: rollout MODEL");
	runner = hrpinn_runner_open(argv[1], &options);
	if (!runner)
		errx(1, "%s", hrpinn_error());
	printf("%.0f ", least_ns(runner, true));
	printf("%.0f\n", least_ns(runner, false));
	hrpinn_runner_close(runner);
	return 0;
}
