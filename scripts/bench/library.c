// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Times the compiler and libhrpinn's in-process backend, in CPU time: the least of several tries.
 *
 * usage: library MODEL
 */
#include <err.h>
#include <math.h>
#include <time.h>

#include "runtime/hrpinn.h"
#include "model/compile/compile.h"

#define STEPS 50
#define TRAJECTORIES 256

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define LEAST_NS(tries, statements)                            \
	({                                                     \
		double least = INFINITY;                       \
                                                               \
		for (int try = 0; try < (tries); try++) {      \
			double start = now_ns();               \
                                                               \
			statements;                            \
			least = fmin(least, now_ns() - start); \
		}                                              \
		least;                                         \
	})

static void succeed(bool failed)
{
	if (failed)
		errx(1, "%s", hrpinn_error());
}

static void repeat(struct hrpinn *handle, const struct hrpinn_batch *batch, size_t calls)
{
	while (calls--)
		succeed(hrpinn_batch(handle, batch, NULL));
}

static double batch_ns(struct hrpinn *handle, size_t count, size_t calls)
{
	static float inputs[10 * TRAJECTORIES * STEPS * PLANT_MAX_INPUTS];
	const double state[HRPINN_MAX_STATES] = { 0.6, 0.3 };
	const struct hrpinn_batch batch = {
		.state = state,
		.count = count,
		.steps = STEPS,
		.inputs = inputs,
		.input_rows = STEPS,
	};
	struct rng rng = rng_seed(1, 0);

	for (size_t k = 0; k < count * STEPS * hrpinn_info(handle)->inputs; k++)
		inputs[k] = (float)rng_uniform(&rng, -1, 1);
	return LEAST_NS(9, repeat(handle, &batch, calls)) / (double)(count * calls * STEPS);
}

int main(int argc, char **argv)
{
	struct program program = { 0 };
	struct hrpinn *handle = NULL;
	double compiling, loading;
	struct model *model;

	if (argc != 2)
		errx(2, "usage: library MODEL");
	model = model_read(argv[1]);
	succeed(!model);
	compiling = LEAST_NS(3, program_release(&program); succeed(compile(model, NULL, &program)));
	loading = LEAST_NS(5, hrpinn_close(handle);
			   handle = hrpinn_open_image(program.image, program.image->size,
						      HRPINN_BACKEND_USER);
			   succeed(!handle));
	printf("bytes=%u compile_ms=%.3f load_ms=%.4f alone_ns=%.1f batch_ns=%.1f tenfold_ns=%.1f\n",
	       program.image->size, compiling / 1e6, loading / 1e6,
	       batch_ns(handle, 1, TRAJECTORIES), batch_ns(handle, TRAJECTORIES, 1),
	       batch_ns(handle, 10 * (size_t)TRAJECTORIES, 1));
	hrpinn_close(handle);
	program_release(&program);
	return 0;
}
