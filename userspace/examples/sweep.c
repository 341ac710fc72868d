// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads a description, and finds how far the plant overshoots for several values of a parameter. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <hrpinn_model.h>

#define STEPS 1000

static const char description[] = "step 10 ms\n"
				  "state x, v\n"
				  "input target\n"
				  "parameter zeta = 1 in [0, 2] tunable\n"
				  "x' = v\n"
				  "v' = target - x - 2 * zeta * v\n";

static double overshoot(struct hrpinn_runner *runner, double zeta)
{
	static double rows[STEPS][2];
	double state[2] = { 0, 0 }, target = 1, peak = 0;
	const char *name = "zeta";
	const struct hrpinn_trajectory run = {
		.state = state,
		.steps = STEPS,
		.inputs = &target,
		.input_rows = 1,
		.every = 1,
		.rows = rows[0],
	};

	if (hrpinn_runner_set(runner, &name, &zeta, 1) ||
	    hrpinn_runner_check_step(runner, state, &target) ||
	    hrpinn_runner_rollout(runner, &run, NULL, NULL))
		errx(1, "%s", hrpinn_error());
	for (int k = 0; k < STEPS; k++)
		peak = rows[k][0] > peak ? rows[k][0] : peak;
	return peak - target;
}

int main(void)
{
	const struct hrpinn_runner_options options = { .backend = HRPINN_RUN_USER };
	struct hrpinn_model *model = hrpinn_model_parse(description, strlen(description), "servo");
	struct hrpinn_runner *runner = model ? hrpinn_runner_create(model, &options) : NULL;

	if (!runner)
		errx(1, "%s", hrpinn_error());
	puts("zeta,overshoot");
	for (int tenths = 2; tenths <= 8; tenths += 2)
		printf("%g,%.6f\n", tenths / 10.0, overshoot(runner, tenths / 10.0));
	hrpinn_runner_close(runner);
	hrpinn_model_free(model);
	return 0;
}
