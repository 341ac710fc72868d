// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * usage: ways_in MODEL...
 *
 * What each way into the kernel costs, as CSV, in nanoseconds for each step.
 * Under "scripts/vm --icount" a nanosecond is an instruction.
 */
#include <fcntl.h>
#include <float.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "runtime/handle.h"
#include "model/compile/compile.h"

#define CALLS 200
#define STEPS 20000
#define HORIZON 20
#define REPEATS 3

struct subject {
	struct hrpinn *kernel, *user;
	int null;
	double state[HRPINN_MAX_STATES];
	float *inputs, *rows;
};

static void check(bool good)
{
	if (good)
		return;
	fprintf(stderr, "ways_in: %s\n", hrpinn_error());
	exit(1);
}

/* Each of these gives the number of steps or calls that it made. /dev/null has no ioctls. */
static int empty_ioctls(struct subject *subject)
{
	for (int i = 0; i < CALLS; i++)
		ioctl(subject->null, HRPINN_IOC_STEP, NULL);
	return CALLS;
}

static int step_with(struct subject *subject, uint64_t *stamps)
{
	struct hrpinn_ioc_step step = {
		.state = (uintptr_t)subject->state,
		.inputs = (uintptr_t)subject->inputs,
		.stamps = (uintptr_t)stamps,
	};
	int failed = 0;

	for (int i = 0; i < CALLS; i++)
		failed |= ioctl(subject->kernel->fd, HRPINN_IOC_STEP, &step);
	check(!failed || !hrpinn_device_fail("stepping"));
	return CALLS;
}

static int step_ioctls(struct subject *subject)
{
	return step_with(subject, NULL);
}

static int stamped_ioctls(struct subject *subject)
{
	uint64_t stamps[2];

	return step_with(subject, stamps);
}

static int roll_out(struct subject *subject, struct hrpinn *program, uint64_t every)
{
	struct hrpinn_rollout rollout = {
		.state = subject->state,
		.steps = STEPS,
		.inputs = subject->inputs,
		.input_rows = 1,
		.rows = subject->rows,
		.every = every,
	};

	check(!hrpinn_rollout(program, &rollout, NULL));
	return STEPS;
}

static int bare_steps(struct subject *subject)
{
	return roll_out(subject, subject->user, 0);
}

static int last_state(struct subject *subject)
{
	return roll_out(subject, subject->kernel, 0);
}

static int every_state(struct subject *subject)
{
	return roll_out(subject, subject->kernel, 1);
}

static int batch(struct subject *subject)
{
	struct hrpinn_batch request = {
		.state = subject->state,
		.count = STEPS / HORIZON,
		.steps = HORIZON,
		.inputs = subject->inputs,
		.input_rows = HORIZON,
		.rows = subject->rows,
		.every = HORIZON,
	};

	check(!hrpinn_batch(subject->kernel, &request, NULL));
	return STEPS;
}

/* The best of a few leaves out page faults, and timer ticks where it can. */
static double measure(int (*way)(struct subject *subject), struct subject *subject)
{
	double best = DBL_MAX;

	for (int i = 0; i < REPEATS; i++) {
		struct timespec start, end;
		double ns;
		int count;

		for (int s = 0; s < HRPINN_MAX_STATES; s++)
			subject->state[s] = 0.5;
		clock_gettime(CLOCK_MONOTONIC, &start);
		count = way(subject);
		clock_gettime(CLOCK_MONOTONIC, &end);
		ns = (double)(end.tv_sec - start.tv_sec) * 1e9 +
		     (double)(end.tv_nsec - start.tv_nsec);
		best = MIN(best, ns / count);
	}
	return best;
}

static const struct {
	const char *name;
	int (*way)(struct subject *subject);
} columns[] = {
	{ "bare_step", bare_steps },
	{ "empty_ioctl", empty_ioctls },
	{ "step_ioctl", step_ioctls },
	{ "stamped_ioctl", stamped_ioctls },
	{ "last_state", last_state },
	{ "every_state", every_state },
	{ "batch", batch },
};

static void report(const char *path)
{
	struct model *model = model_read(path);
	const struct hrpinn_header *image;
	struct subject subject;
	struct program program;

	check(model && !compile(model, NULL, &program));
	image = program.image;
	subject.kernel = hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL);
	subject.user = hrpinn_open_image(image, image->size, HRPINN_BACKEND_USER);
	check(subject.kernel && subject.user);
	subject.null = open("/dev/null", O_RDONLY);
	check(subject.null >= 0 || !fail(errno, "/dev/null: %m"));
	subject.inputs = NEW(float, (size_t)STEPS * image->inputs);
	subject.rows = NEW(float, (size_t)STEPS *(image->states + image->outputs));

	printf("%s", path);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		printf(",%.1f", measure(columns[i].way, &subject));
	putchar('\n');

	close(subject.null);
	free(subject.inputs);
	free(subject.rows);
	hrpinn_close(subject.kernel);
	hrpinn_close(subject.user);
	program_release(&program);
	model_free(model);
}

int main(int argc, char **argv)
{
	printf("model");
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		printf(",%s", columns[i].name);
	putchar('\n');
	for (int i = 1; i < argc; i++)
		report(argv[i]);
	return 0;
}
