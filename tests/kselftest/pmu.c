// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The PMU's counts, through perf_event_open(), and the hardware's, through a rollout. */
#include "support/harness.h"

static int roll_out(int fd, uint64_t steps, float gain, struct hrpinn_ioc_report *report,
		    uint32_t flags)
{
	double state = 1;
	struct hrpinn_ioc_rollout request = {
		.plan.state = ADDRESS(&state),
		.plan.steps = steps,
		.plan.inputs = ADDRESS(&gain),
		.plan.input_rows = 1,
		.plan.flags = flags,
	};
	int ret = ioctl(fd, HRPINN_IOC_ROLLOUT, &request);

	if (report)
		*report = request.report;
	return ret;
}

static void take_steps(int fd, uint64_t steps)
{
	MUST(!roll_out(fd, steps, 0, NULL, 0));
}

static int counter(const char *name, uint32_t program)
{
	struct perf_event_attr attr = pmu_event(name);
	int fd;

	attr.config1 = program;
	fd = open_event(&attr, 0, -1);
	MUST(fd >= 0);
	return fd;
}

#define PMU_REJECTS(name, error, change)                          \
	TEST(name)                                                \
	{                                                         \
		struct perf_event_attr attr = pmu_event("steps"); \
                                                                  \
		change;                                           \
		EXPECT_ERRNO(error, open_event(&attr, 0, -1));    \
	}

PMU_REJECTS(unknown_event, EINVAL, attr.config = 200)
PMU_REJECTS(program_beyond_32_bits, EINVAL, attr.config1 = 1ULL << 32)
PMU_REJECTS(sampling, EOPNOTSUPP, attr.sample_period = 10)

TEST(counts_agree_with_the_report)
{
	int steps = counter("steps", 0), rollouts = counter("rollouts", 0);
	int sections = counter("sections", 0), busy = counter("busy_ns", 0);
	int faults = counter("faults", 0), fd = bound_fd(GROWTH);
	struct hrpinn_ioc_report good, bad;

	ASSERT_EQ(0, roll_out(fd, 5000, 0, &good, 0));
	EXPECT_EQ(0, event_count(faults));
	ASSERT_EQ(-1, roll_out(fd, 5000, 1, &bad, 0));
	EXPECT_EQ(5000 + GROWTH_STEPS, event_count(steps));
	EXPECT_EQ(2, event_count(rollouts));
	EXPECT_EQ(good.sections + bad.sections, event_count(sections));
	EXPECT_EQ(good.busy_ns + bad.busy_ns, event_count(busy));
	EXPECT_EQ(1, event_count(faults));
}

TEST(single_steps_and_batches_count)
{
	struct hrpinn *program = handle_of(COUNTER, HRPINN_BACKEND_KERNEL);
	int steps = counter("steps", 0), rollouts = counter("rollouts", 0);
	double state = 0;
	struct hrpinn_batch batch = { .state = &state, .count = 100, .steps = 7 };

	ASSERT_EQ(0, hrpinn_step(program, &state, NULL, NULL));
	ASSERT_EQ(0, hrpinn_batch(program, &batch, NULL));
	EXPECT_EQ(701, event_count(steps));
	EXPECT_EQ(100, event_count(rollouts));
}

TEST(filter_by_program)
{
	int wanted = bound_fd(GROWTH), steps = counter("steps", info_of(wanted).id);

	take_steps(wanted, 30);
	take_steps(bound_fd(GROWTH), 500);
	EXPECT_EQ(30, event_count(steps));
}

TEST(a_disabled_event_stands_still)
{
	int fd = bound_fd(GROWTH), steps = counter("steps", 0);

	take_steps(fd, 1);
	ASSERT_EQ(0, ioctl(steps, PERF_EVENT_IOC_DISABLE, 0));
	take_steps(fd, 10);
	ASSERT_EQ(0, ioctl(steps, PERF_EVENT_IOC_ENABLE, 0));
	take_steps(fd, 100);
	EXPECT_EQ(101, event_count(steps));
}

TEST(a_child_counts_only_if_inherited_or_on_the_cpu)
{
	struct perf_event_attr attr = pmu_event("steps");
	int fd = bound_fd(GROWTH), own = counter("steps", 0), cpu, family;

	pin_to_cpu(0);
	cpu = open_event(&attr, -1, 0);
	attr.inherit = 1;
	family = open_event(&attr, 0, -1);
	if (!fork()) {
		take_steps(fd, 500);
		_exit(0);
	}
	take_steps(fd, 30);
	ASSERT_LT(0, wait(NULL));
	EXPECT_EQ(30, event_count(own));
	EXPECT_EQ(530, event_count(family));
	EXPECT_EQ(530, event_count(cpu));
}

static bool has_counter(uint64_t config)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .config = config };
	int fd = open_event(&attr, 0, -1);

	return fd >= 0 && !close(fd);
}

TEST(cycles_are_counted_or_said_to_be_missing)
{
	bool hardware = has_counter(PERF_COUNT_HW_CPU_CYCLES) &&
			has_counter(PERF_COUNT_HW_INSTRUCTIONS);
	struct hrpinn_ioc_report report;
	int fd = bound_fd(GROWTH);

	TH_LOG("this machine has %s", hardware ? "counters" : "no counters");
	for (int call = 0; call < 2; call++) {
		ASSERT_EQ(0, roll_out(fd, 1000, 0, &report, HRPINN_PLAN_COUNT_CYCLES));
		EXPECT_EQ(hardware ? 0 : HRPINN_REPORT_UNCOUNTED, report.flags);
		EXPECT_EQ(hardware, report.cycles > 0);
		EXPECT_EQ(hardware, report.instructions > 0);
	}
}

TEST_HARNESS_MAIN
