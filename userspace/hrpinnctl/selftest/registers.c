// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A loop that lands on this CPU must leave no trace in a task's registers, or in a section's. */
#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "hrpinnctl/selftest/selftest.h"
#include "support/host/host.h"

#define PERIOD_NS 500000
#define SPINS 200000
#define STEPS 2000
#define LEAST_LANDINGS 20
#define PATIENCE_NS 20000000000ull

#define EACH_OF_16 ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define EACH_OF_32 EACH_OF_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

#if defined(__riscv)
#define LOAD(base) EACH_OF_32 "\nfld f\\n, 8 * \\n(" base ")\n.endr\n"
#define STORE(base) EACH_OF_32 "\nfsd f\\n, 8 * \\n(" base ")\n.endr\n"
#define SPIN "1: addi %0, %0, -1\nbnez %0, 1b\n"
#elif defined(__aarch64__)
#define LOAD(base) EACH_OF_32 "\nldr q\\n, [" base ", 16 * \\n]\n.endr\n"
#define STORE(base) EACH_OF_32 "\nstr q\\n, [" base ", 16 * \\n]\n.endr\n"
#define SPIN "1: subs %0, %0, 1\nb.ne 1b\n"
#else
#define LOAD(base) EACH_OF_16 "\nvmovdqu 32 * \\n(" base "), %%ymm\\n\n.endr\n"
#define STORE(base) EACH_OF_16 "\nvmovdqu %%ymm\\n, 32 * \\n(" base ")\n.endr\n"
#define SPIN "1: dec %0\njnz 1b\n"
#endif

struct registers {
	uint64_t word[64];
};

/* Loads every floating-point register from @held, waits, and stores them back there. */
static void hold(struct registers *held)
{
	struct registers callers;
	long spins = SPINS;

	__asm__ volatile(STORE("%2") LOAD("%1") SPIN STORE("%1") LOAD("%2")
			 : "+&r"(spins)
			 : "r"(held), "r"(&callers)
			 : "cc", "memory");
}

/* Tells the four modes apart by their results. On x86, fegetround() asks only the x87 unit. */
static __attribute__((noinline)) int rounding_seen(void)
{
	volatile double one = 1, minus_one = -1, quarter = DBL_EPSILON / 4;

	return (one + quarter > 1) | (minus_one - quarter < -1) << 1 | (one + 3 * quarter > 1) << 2;
}

struct trial {
	const struct subject *subject;
	const volatile struct hrpinn_loop_shared *status;
	const double *expected;
	double *state;
	struct rng rng;
	uint64_t in_task, in_rollout; /* periods that landed */
};

static int try_once(struct trial *trial)
{
	const struct subject *subject = trial->subject;
	size_t size = hrpinn_runner_info(subject->user)->states * sizeof(double);
	int rounding = rounding_seen();
	struct registers pattern, held;
	uint64_t before;
	int ret;

	for (size_t i = 0; i < ARRAY_SIZE(pattern.word); i++)
		pattern.word[i] = rng_next(&trial->rng);
	held = pattern;
	before = trial->status->rows_written;
	hold(&held);
	trial->in_task += trial->status->rows_written - before;
	if (memcmp(&held, &pattern, sizeof(held)) != 0)
		return fail(EIO, "a floating-point register changed under a task");

	before = trial->status->rows_written;
	ret = subject_roll(subject, subject->kernel, STEPS, trial->state, NULL, NULL);
	trial->in_rollout += trial->status->rows_written - before;
	if (!ret && memcmp(trial->state, trial->expected, size) != 0)
		return fail(EIO, "an interrupted rollout gave other bits");
	if (!ret && rounding_seen() != rounding)
		return fail(EIO, "the rounding mode changed");
	return ret;
}

static int try_under(struct trial *trial, double seconds)
{
	static const int modes[] = { FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };
	uint64_t start = host_clock_ns(CLOCK_MONOTONIC), spent = 0;
	int ret = 0;

	for (size_t k = 0; !ret && !cli_interrupted(); k++) {
		bool enough = MIN(trial->in_task, trial->in_rollout) >= LEAST_LANDINGS;

		if (enough && (double)spent >= seconds * 1e9)
			break;
		if (!enough && spent > PATIENCE_NS)
			return fail(ETIME, "too few periods landed on this CPU to tell");
		fesetround(modes[k % ARRAY_SIZE(modes)]);
		ret = try_once(trial);
		fesetround(FE_TONEAREST);
		spent = host_clock_ns(CLOCK_MONOTONIC) - start;
	}
	return ret;
}

int check_registers(const struct selftest *test, char **seen)
{
	const struct subject *subject = test->subject;
	size_t states = hrpinn_runner_info(subject->user)->states;
	double *expected __autofree = NEW(double, states), *state __autofree = NEW(double, states);
	struct trial trial = { subject, NULL, expected, state, rng_seed(1, 0), 0, 0 };
	int ret = subject_roll(subject, subject->user, STEPS, expected, NULL, NULL);
	struct hrpinn_loop *loop = ret ? NULL :
					 subject_loop(test, subject, subject->kernel,
						      HRPINN_CONTEXT_ANY, PERIOD_NS, 0);

	if (!loop)
		return -EIO;
	trial.status = hrpinn_loop_status(loop);
	ret = try_under(&trial, test->seconds / 24);
	*seen = xasprintf("%" PRIu64 " periods in the %s kept a task's registers, and %" PRIu64
			  " a rollout's, in every rounding mode",
			  trial.in_task,
			  trial.status->context == HRPINN_CONTEXT_INTERRUPT ? "interrupt" :
									      "thread",
			  trial.in_rollout);
	hrpinn_loop_close(loop);
	return ret;
}
