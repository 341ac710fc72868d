// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <time.h>

#include "runtime/hrpinn.h"
#include "model/compile/compile.h"
#include "train/fit/compiled.h"

double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int run(struct hrpinn *engine, const struct samples *samples, struct compiled_score *score)
{
	size_t rows = samples->rows, count = rows * samples->inputs;
	float *x __autofree = NEW(float, count + rows);
	struct hrpinn_rollout rollout = {
		.steps = rows - 1,
		.inputs = x,
		.input_rows = rows,
		.rows = x + count,
		.every = 1,
		.flags = HRPINN_FIRST_ROW,
	};
	double start, errors = 0, targets = 0;
	int ret;

	for (size_t k = 0; k < count; k++)
		x[k] = (float)samples->x[k];
	start = thread_seconds();
	ret = hrpinn_rollout(engine, &rollout, NULL);
	if (ret)
		return ret;
	score->ns = 1e9 * (thread_seconds() - start) / (double)rows;

	for (size_t k = 0; k < rows; k++) {
		double error = rollout.rows[k] - samples->y[k];

		errors += error * error;
		targets += samples->y[k] * samples->y[k];
		score->worst = fmax(score->worst, fabs(error));
	}
	score->mse = errors / (double)rows;
	score->relative = sqrt(errors / targets);
	return 0;
}

int compiled_score(const struct model *model, const struct samples *samples,
		   struct compiled_score *score)
{
	struct program program;
	struct hrpinn *engine;
	int ret = compile(model, NULL, &program);

	if (ret)
		return ret;
	*score = (struct compiled_score){ .cycles = program.cost };
	engine = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	ret = engine ? run(engine, samples, score) : -errno;
	if (engine)
		hrpinn_close(engine);
	program_release(&program);
	return ret;
}
