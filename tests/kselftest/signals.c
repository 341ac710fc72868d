// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Long calls share their CPU, and end or pause on a signal. Everything runs on one CPU. */
#include <sched.h>
#include <signal.h>
#include <sys/time.h>

#include "support/harness.h"

#define BILLION 1000000000

static void ignore(int signal __attribute__((unused)))
{
}

/* And each second from then on; any faster, and a slow guest would do nothing but take signals. */
static void interrupt_after(long microseconds)
{
	struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };
	struct itimerval timer = { { 1, 0 }, { 0, microseconds } };

	MUST(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &timer, NULL));
}

/* A child counts in a call whose state and report the parent can see. */
struct call {
	double state;
	struct hrpinn_ioc_rollout request;
	pid_t child;
	int fd;
};

static struct call *start_counting(uint64_t steps)
{
	struct call *call = mmap(NULL, sizeof(*call), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	MUST(call != MAP_FAILED);
	call->fd = bound_fd(COUNTER);
	call->request.plan.state = ADDRESS(&call->state);
	call->request.plan.steps = steps;
	pin_to_cpu(0);
	child = fork();
	MUST(child >= 0);
	if (!child)
		_exit(ioctl(call->fd, HRPINN_IOC_ROLLOUT, &call->request) ? errno : 0);
	call->child = child;
	return call;
}

/* Gives the report of a call that a stop caught under way. */
static struct hrpinn_ioc_report stop_and_continue(struct call *call)
{
	struct hrpinn_ioc_report report;
	int status;

	do {
		usleep(2000);
		kill(call->child, SIGSTOP);
		MUST(waitpid(call->child, &status, WUNTRACED) > 0 && WIFSTOPPED(status));
		report = call->request.report;
		kill(call->child, SIGCONT);
	} while (!report.steps);
	return report;
}

/* On a kernel without preemption, the parent runs again only if the call makes way. */
TEST(a_billion_steps_starve_nobody_and_end_on_ctrl_c)
{
	struct call *call = start_counting(BILLION);
	uint64_t before = stop_and_continue(call).steps;
	int status;

	for (int i = 0; i < 50; i++)
		usleep(1000);
	kill(call->child, SIGINT);
	ASSERT_EQ(call->child, waitpid(call->child, &status, 0));
	EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
	EXPECT_LT(before, call->request.report.steps);
	EXPECT_GT(BILLION / 10, call->request.report.steps);
	EXPECT_TRUE(call->state == call->request.report.steps);
}

TEST(a_stopped_rollout_goes_on_by_itself)
{
	struct call *call = start_counting(BILLION);
	struct hrpinn_ioc_report first = stop_and_continue(call), later;

	do
		later = stop_and_continue(call);
	while (later.steps == first.steps);
	kill(call->child, SIGKILL);
	ASSERT_EQ(call->child, waitpid(call->child, NULL, 0));
	EXPECT_LT(first.sections, later.sections);
	EXPECT_EQ(first.start_ns, later.start_ns);
	EXPECT_TRUE(call->state == call->request.report.steps);
}

TEST(waiting_for_a_busy_descriptor_can_be_interrupted)
{
	struct call *call = start_counting(BILLION);
	double state = 0;
	struct hrpinn_ioc_step step = { .state = ADDRESS(&state) };
	int ret;

	do {
		usleep(1000);
		interrupt_after(20000);
		ret = ioctl(call->fd, HRPINN_IOC_STEP, &step);
	} while (!ret);
	EXPECT_ERRNO(EINTR, ret);
	kill(call->child, SIGKILL);
	while (waitpid(call->child, NULL, 0) < 0 && errno == EINTR)
		;
}

/* Repeats a call that is interrupted up to ten times. Gives how often it was. */
static int finish(int fd, unsigned long command, void *request)
{
	int interruptions = 0;

	interrupt_after(2000);
	while (ioctl(fd, command, request)) {
		MUST(errno == EINTR);
		interrupt_after(++interruptions < 10 ? 2000 : 0);
	}
	interrupt_after(0);
	return interruptions;
}

TEST(a_repeated_rollout_loses_no_row)
{
	int fd = bound_fd(COUNTER), interruptions = 0;

	for (size_t steps = 3000; !interruptions; steps *= 2) {
		float *rows = NEW(float, steps / 3 + 1);
		double state = 0;
		struct hrpinn_ioc_rollout request = {
			.plan.state = ADDRESS(&state),
			.plan.steps = steps,
			.plan.rows = ADDRESS(rows),
			.plan.every = 3,
			.plan.flags = HRPINN_PLAN_FIRST_ROW,
		};

		interruptions = finish(fd, HRPINN_IOC_ROLLOUT, &request);
		EXPECT_EQ(steps / 3 + 1, request.report.rows);
		for (size_t i = 0; i <= steps / 3; i++)
			ASSERT_TRUE(rows[i] == 3 * i);
	}
}

TEST(a_repeated_batch_loses_no_trajectory)
{
	int fd = bound_fd(COUNTER), interruptions = 0;

	for (size_t count = 500; !interruptions; count *= 2) {
		double state = 0, *finals = NEW(double, count);
		struct hrpinn_ioc_batch request = {
			.plan.state = ADDRESS(&state),
			.plan.steps = 5,
			.count = count,
			.finals = ADDRESS(finals),
		};

		interruptions = finish(fd, HRPINN_IOC_BATCH, &request);
		EXPECT_EQ(5 * count, request.report.steps);
		for (size_t i = 0; i < count; i++)
			ASSERT_TRUE(finals[i] == 5);
	}
}

TEST_HARNESS_MAIN
