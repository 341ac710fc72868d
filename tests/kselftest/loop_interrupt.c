// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where periods run, and what bounds them there. fpu.c has what the interrupt must not harm. */
#include <linux/capability.h>
#include <sys/syscall.h>

#include "support/host/host.h"
#include "support/harness.h"
#include "support/periodic.h"

#define KERNEL HRPINN_BACKEND_KERNEL

#define COUNTER_WITH(substeps)                                   \
	"step 1 s\nsubsteps " #substeps "\nstate n, x\nn' = 1\n" \
	"x' = sin(x) + cos(3 * x) + tanh(x) + exp(-x * x)\n"

/* Gives the reason, or a negative errno. */
static int reason_for(enum hrpinn_loop_context context, unsigned int section_us)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *loop;
	int reason;

	use_context(context);
	set_parameter("section_us", section_us);
	config.period_ns = 1000000000;
	loop = try_loop(COUNTER_WITH(4), KERNEL, &config);
	if (!loop)
		return -errno;
	reason = hrpinn_loop_status(loop)->reason;
	MUST((hrpinn_loop_status(loop)->context == HRPINN_CONTEXT_INTERRUPT) ==
	     (reason == HRPINN_REASON_FITS || context == HRPINN_CONTEXT_INTERRUPT));
	hrpinn_loop_close(loop);
	return reason;
}

static enum hrpinn_loop_reason by_default(enum hrpinn_loop_reason otherwise)
{
#ifdef __aarch64__
	otherwise = HRPINN_REASON_ARCHITECTURE;
#else
	if (!strcmp(host_preemption(), "rt"))
		return HRPINN_REASON_PREEMPT_RT;
#endif
	return otherwise;
}

TEST(is_the_default_while_a_period_fits)
{
	EXPECT_EQ(by_default(HRPINN_REASON_FITS), reason_for(HRPINN_CONTEXT_ANY, 1000));
	EXPECT_EQ(by_default(HRPINN_REASON_LENGTH), reason_for(HRPINN_CONTEXT_ANY, 1));
	EXPECT_EQ(HRPINN_REASON_ASKED, reason_for(HRPINN_CONTEXT_THREAD, 1000));
	EXPECT_EQ(HRPINN_REASON_ASKED, reason_for(HRPINN_CONTEXT_INTERRUPT, 1000));
	EXPECT_EQ(-EBUSY, reason_for(HRPINN_CONTEXT_INTERRUPT, 1));
}

TEST(needs_the_right_to_mask_interrupts)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2];

	ASSERT_EQ(0, syscall(SYS_capget, &header, sets));
	sets[0].effective &= ~(1 << CAP_SYS_ADMIN);
	ASSERT_EQ(0, syscall(SYS_capset, &header, sets));
	EXPECT_EQ(by_default(HRPINN_REASON_PRIVILEGE), reason_for(HRPINN_CONTEXT_ANY, 1000));
	EXPECT_EQ(-EPERM, reason_for(HRPINN_CONTEXT_INTERRUPT, 1000));
}

TEST(the_loops_of_a_cpu_fit_section_us_together)
{
	const struct hrpinn_loop_options early = { .early_ns = 500000 };
	struct hrpinn_loop_config config = quick_config();

	use_context(HRPINN_CONTEXT_INTERRUPT);
	config.period_ns = 1000000000;
	ASSERT_NE(NULL, try_loop_with(COUNTER, &config, early, NULL));
	EXPECT_EQ(NULL, try_loop_with(COUNTER, &config, early, NULL));
	EXPECT_EQ(EBUSY, errno);
}

TEST(a_swap_to_a_long_period_moves_it_to_the_thread)
{
	struct hrpinn *longer = handle_of(COUNTER_WITH(16), KERNEL);
	struct hrpinn_loop_config config = quick_config();
	const struct hrpinn_loop_row *row;
	struct hrpinn_loop *loop;
	uint64_t rows = 0;

	if (by_default(HRPINN_REASON_FITS) != HRPINN_REASON_FITS)
		SKIP(return, "the interrupt is not the default here");
	use_context(HRPINN_CONTEXT_ANY);
	config.period_ns *= 5;
	loop = started_loop(COUNTER_WITH(1), KERNEL, &config);
	EXPECT_EQ(HRPINN_CONTEXT_INTERRUPT, hrpinn_loop_status(loop)->context);
	set_parameter("section_us", 1);
	ASSERT_EQ(0, hrpinn_loop_swap(loop, longer, 0));
	EXPECT_EQ(HRPINN_CONTEXT_THREAD, hrpinn_loop_status(loop)->context);
	EXPECT_EQ(HRPINN_REASON_LENGTH, hrpinn_loop_status(loop)->reason);
	for (int after = 0; after < 3; after += row->swaps) {
		row = next_row(loop, NULL);
		ASSERT_TRUE(row && row->period == ++rows && row->values[0] == rows);
	}
}

FIXTURE(context)
{
	struct hrpinn_loop_config config;
};

FIXTURE_VARIANT(context)
{
	enum hrpinn_loop_context context;
};

FIXTURE_VARIANT_ADD(context, interrupt){ HRPINN_CONTEXT_INTERRUPT };
FIXTURE_VARIANT_ADD(context, thread){ HRPINN_CONTEXT_THREAD };

FIXTURE_SETUP(context)
{
	pin_to_cpu(0);
	use_context(variant->context);
	self->config = quick_config();
}

FIXTURE_TEARDOWN(context)
{
}

/* Each look that finds the loop a little further on is a turn that this task got meanwhile. */
TEST_F(context, catching_up_leaves_the_cpu_to_others_too)
{
	const uint64_t behind = 8000;
	uint64_t seen = 0, turns = 0;
	struct hrpinn_loop *loop;

	self->config.period_ns = MIN(self->config.period_ns, (monotonic_ns() - 1) / behind);
	self->config.cycles = behind;
	loop = try_loop(COUNTER_WITH(1), KERNEL, &self->config);
	ASSERT_NE(NULL, loop);
	ASSERT_EQ(0, hrpinn_loop_start(loop, monotonic_ns() - behind * self->config.period_ns));
	while (seen < behind && turns < 3) {
		uint64_t rows =
			__atomic_load_n(&hrpinn_loop_status(loop)->rows_written, __ATOMIC_RELAXED);

		turns += rows != seen && rows < behind;
		seen = rows;
	}
	EXPECT_EQ(3, turns);
}

TEST_F(context, perf_counts_it_for_the_cpu_and_not_for_a_bystander)
{
	struct perf_event_attr steps = pmu_event("steps");
	int for_cpu = open_event(&steps, -1, 0), for_task = open_event(&steps, 0, -1);
	struct hrpinn_loop *loop;

	self->config.cycles = 20;
	loop = started_loop(COUNTER, KERNEL, &self->config);
	while (!__atomic_load_n(&hrpinn_loop_status(loop)->end, __ATOMIC_ACQUIRE))
		;
	EXPECT_EQ(20, event_count(for_cpu));
	EXPECT_EQ(0, event_count(for_task));
}

TEST_F(context, an_early_timer_waits_for_the_deadline)
{
	const struct hrpinn_loop_options measured = { .flags = HRPINN_OPTION_MEASURE_EARLY };
	const struct hrpinn_loop_row *row;
	struct hrpinn_loop *loop;

	self->config.cycles = 20;
	self->config.period_ns *= 4;
	loop = try_loop_with(COUNTER, &self->config, measured, NULL);
	ASSERT_NE(NULL, loop);
	EXPECT_GT(hrpinn_loop_options(loop)->early_ns, 0);
	EXPECT_GT(hrpinn_loop_config(loop)->budget_ns, hrpinn_loop_options(loop)->early_ns);
	ASSERT_EQ(0, hrpinn_loop_start(loop, 0));
	while ((row = next_row(loop, NULL)))
		ASSERT_GE(row->wake_ns, row->deadline_ns);
	EXPECT_EQ(HRPINN_END_DONE, hrpinn_loop_status(loop)->end);
}

TEST_HARNESS_MAIN
