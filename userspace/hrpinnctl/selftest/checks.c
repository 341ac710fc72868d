// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The kernel must give the bits that this process does, and must turn faults into errors. */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hrpinnctl/selftest/selftest.h"
#include "uapi/hrpinn.h"

#define STEPS 500
#define LOOP_ROWS 50
#define PERIOD_NS 1000000
#define PATIENCE_MS 5000

static size_t row_width(const struct subject *subject)
{
	const struct hrpinn_info *info = hrpinn_runner_info(subject->user);

	return info->states + info->outputs;
}

static int compare_subject(const struct subject *subject)
{
	size_t width = row_width(subject), states = hrpinn_runner_info(subject->user)->states;
	double *here __autofree = NEW(double, STEPS *width);
	double *there __autofree = NEW(double, STEPS *width);
	double *state __autofree = NEW(double, states);
	int ret = subject_roll(subject, subject->user, STEPS, state, here, NULL);

	/* A user's model may blow up, if it does so alike. */
	if (subject_roll(subject, subject->kernel, STEPS, state, there, NULL) != ret ||
	    (ret && ret != -ERANGE))
		return fail_in(-EIO, "the rollouts end differently");
	if (memcmp(here, there, STEPS * width * sizeof(*here)) != 0)
		return fail(EIO, "the kernel's rollout differs from this process's");
	if (ret || hrpinn_runner_info(subject->user)->outputs_first)
		return 0;
	memcpy(state, subject->start, states * sizeof(*state));
	ret = hrpinn_runner_reset(subject->kernel);
	for (int k = 0; k < STEPS && !ret; k++)
		ret = hrpinn_runner_step(subject->kernel, state, subject->inputs, NULL);
	if (!ret && memcmp(state, here + (STEPS - 1) * width, states * sizeof(*state)) != 0)
		return fail(EIO, "the kernel's single steps differ from a rollout");
	return ret;
}

int check_bits(const struct selftest *test, char **seen)
{
	for (size_t i = 0; i < test->subjects; i++) {
		int ret = compare_subject(&test->subject[i]);

		if (ret)
			return fail_in(ret, "%s", test->subject[i].name);
	}
	*seen = xasprintf("%zu models give this process's bits for %d steps", test->subjects,
			  STEPS);
	return 0;
}

/* Gives how the loop ended, after comparing its rows with @expected unless that is NULL. */
static int drain(struct hrpinn_loop *loop, const double *expected, size_t width, size_t *rows)
{
	const struct hrpinn_loop_row *row;
	int ret;

	*rows = 0;
	while (!(ret = hrpinn_loop_read(loop, &row, NULL)) || ret == -EAGAIN) {
		if (ret)
			ret = hrpinn_loop_wait(loop, PATIENCE_MS);
		else if (expected && (*rows == LOOP_ROWS ||
				      memcmp(hrpinn_loop_values(loop), expected + *rows * width,
					     width * sizeof(*expected)) != 0))
			ret = fail(EIO, "row %zu differs from a rollout's", *rows + 1);
		else
			++*rows;
		if (ret)
			break;
	}
	hrpinn_loop_close(loop);
	return ret;
}

int check_loop_bits(const struct selftest *test, char **seen)
{
	const struct subject *subject = test->subject;
	size_t width = row_width(subject), rows;
	double *expected __autofree = NEW(double, LOOP_ROWS *width);
	double *state __autofree = NEW(double, width);
	int ret = subject_roll(subject, subject->user, LOOP_ROWS, state, expected, NULL);

	for (int context = HRPINN_CONTEXT_ANY; context <= HRPINN_CONTEXT_THREAD && !ret;
	     context += HRPINN_CONTEXT_THREAD) {
		struct hrpinn_loop *loop =
			subject_loop(test, subject, subject->kernel, context, PERIOD_NS, LOOP_ROWS);

		ret = loop ? drain(loop, expected, width, &rows) : -EIO;
		if (ret == -ENODATA)
			ret = rows == LOOP_ROWS ? 0 : fail(EIO, "the loop gave %zu rows", rows);
	}
	*seen = xasprintf(
		"a loop's %d rows are a rollout's, where it chooses to run and in the thread",
		LOOP_ROWS);
	return ret;
}

static int expect(int ret, int error, const char *fault)
{
	if (ret == -error)
		return 0;
	return fail(EIO, "%s gave \"%s\"; expected \"%s\"", fault, strerror(-ret), strerror(error));
}

/* The library would refuse this before the kernel saw it. */
static int load_nonsense(void)
{
	uint32_t image[256] = { HRPINN_PROGRAM_MAGIC, HRPINN_PROGRAM_VERSION, sizeof(image) };
	struct hrpinn_ioc_load load = { .image = (uintptr_t)image, .size = sizeof(image) };
	int fd = open(HRPINN_DEVICE, O_RDWR | O_CLOEXEC), ret;

	memset(image + 3, 0xa5, sizeof(image) - 3 * sizeof(*image));
	ret = fd < 0 || ioctl(fd, HRPINN_IOC_LOAD, &load) ? -errno : 0;
	if (fd >= 0)
		close(fd);
	if (ret && *load.cause)
		return 0;
	return fail(EIO, "a damaged program gave \"%s\", and no cause", strerror(-ret));
}

static int provoke(const struct selftest *test, struct subject *bomb, double *closed)
{
	struct hrpinn_result here = {}, there = {};
	struct hrpinn_loop *loop;
	double state[1];
	size_t rows;
	int ret;

	bomb->start[0] = 2;
	subject_roll(bomb, bomb->user, STEPS, state, NULL, &here);
	ret = expect(subject_roll(bomb, bomb->kernel, STEPS, state, NULL, &there), ERANGE,
		     "a blow-up");
	if (!ret && (there.steps != here.steps || !isfinite(state[0])))
		return fail(EIO, "a blow-up stopped at the wrong step");
	ret = ret   ?:
		      expect(subject_roll(bomb, bomb->kernel, 1, state, closed, NULL), EFAULT,
			     "a bad address");
	ret = ret   ?:
		      expect(hrpinn_step_double(hrpinn_runner_program(bomb->kernel),
						(double[]){ 1 }, (double[]){ NAN }, NULL),
			     EDOM, "an input of NaN");
	if (ret)
		return ret;
	loop = subject_loop(test, bomb, bomb->kernel, HRPINN_CONTEXT_ANY, PERIOD_NS, STEPS);
	return loop ? expect(drain(loop, NULL, 0, &rows), ERANGE, "a blow-up in a loop") : -EIO;
}

int check_faults(const struct selftest *test, char **seen)
{
	static const char text[] = "step 1 s\nintegrator euler\nstate x\ninput u\nx' = x^2 + u\n";
	double *closed = mmap(NULL, sizeof(*closed), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct subject bomb;
	int ret = subject_from_text(&bomb, "a runaway plant", text, strlen(text));

	ret = ret ?: provoke(test, &bomb, closed) ?: load_nonsense();
	subject_release(&bomb);
	munmap(closed, sizeof(*closed));
	*seen = xstrdup("blow-ups, NaN, a bad address and a damaged program are each an error");
	return ret;
}
