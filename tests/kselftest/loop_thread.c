// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The kernel's loop: who may have one, its descriptor, and what ends its thread. */
#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>

#include "support/host/host.h"
#include "support/harness.h"
#include "support/periodic.h"

#define KERNEL HRPINN_BACKEND_KERNEL

/* The thread of a loop that @owner created, or 0. */
static pid_t thread_of(pid_t owner)
{
	char *wanted __autofree = xasprintf("hrpinn/%d", owner), name[32];
	DIR *tasks = opendir("/proc");
	struct dirent *entry;
	pid_t found = 0;

	while (!found && (entry = readdir(tasks)))
		if (host_read(name, sizeof(name), "/proc/%s/comm", entry->d_name) &&
		    !strcmp(name, wanted))
			found = atoi(entry->d_name);
	closedir(tasks);
	return found;
}

/* A thread that has ended stays in /proc for a moment. */
static bool thread_goes(pid_t owner)
{
	for (int tries = 0; tries < 500 && thread_of(owner); tries++)
		usleep(10000);
	return !thread_of(owner);
}

static int refusal_of(const struct hrpinn_loop_config *config)
{
	struct hrpinn_loop *loop = try_loop(COUNTER, KERNEL, config);
	int error = loop ? 0 : errno;

	hrpinn_loop_close(loop);
	return error;
}

TEST(runs_at_its_priority_on_its_cpu)
{
	struct hrpinn_loop_config config = quick_config();
	struct sched_param parameter;
	struct hrpinn_loop *loop;
	cpu_set_t cpus;
	pid_t thread;

	config.cpu = 0;
	config.priority = 37;
	loop = started_loop(COUNTER, KERNEL, &config);
	thread = thread_of(getpid());
	ASSERT_NE(0, thread);
	EXPECT_EQ(SCHED_FIFO, sched_getscheduler(thread));
	EXPECT_TRUE(!sched_getparam(thread, &parameter) && parameter.sched_priority == 37);
	EXPECT_TRUE(!sched_getaffinity(thread, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) == 1 &&
		    CPU_ISSET(0, &cpus));
	hrpinn_loop_close(loop);
	EXPECT_TRUE(thread_goes(getpid()));
}

TEST(priority_needs_the_capability)
{
	struct hrpinn *program = handle_of(COUNTER, KERNEL);
	struct hrpinn_loop_config config = quick_config();

	become(1000);
	config.priority = 1;
	EXPECT_EQ(NULL, hrpinn_loop_create(program, &config));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(0, thread_of(getpid()));
	/* Nor does the root of a user namespace have it, where there are such. */
	if (!unshare(CLONE_NEWUSER))
		EXPECT_TRUE(!hrpinn_loop_create(program, &config) && errno == EPERM);
}

TEST(refuses_a_bad_place)
{
	struct hrpinn_loop_config config = quick_config();
	bool several = host_cpu_count() > 1;

	config.priority = 0;
	EXPECT_EQ(EINVAL, refusal_of(&config));
	config.priority = 100;
	EXPECT_EQ(EINVAL, refusal_of(&config));
	config.priority = 99;
	config.cpu = INT32_MAX;
	EXPECT_EQ(EINVAL, refusal_of(&config));
	config.cpu = -2;
	EXPECT_EQ(EINVAL, refusal_of(&config));
	pin_to_cpu(0);
	config.cpu = 1;
	EXPECT_EQ(several ? EPERM : EINVAL, refusal_of(&config));
}

TEST(refuses_to_overload_a_cpu)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *first;

	config.cpu = 0;
	config.period_ns = 1000000000;
	config.budget_ns = 500000000;
	first = started_loop(COUNTER, KERNEL, &config);
	config.budget_ns = 301000000;
	EXPECT_EQ(EBUSY, refusal_of(&config));
	config.budget_ns = 300000000;
	EXPECT_EQ(0, refusal_of(&config));
	config.budget_ns = 800000000;
	config.cpu = 1;
	if (host_cpu_count() > 1)
		EXPECT_EQ(0, refusal_of(&config));
	hrpinn_loop_stop(first);
	config.cpu = 0;
	EXPECT_EQ(0, refusal_of(&config));
}

#define SWING(substeps)                 \
	"step 1 s\nsubsteps " #substeps \
	"\nstate x\nx' = sin(x) + cos(3 * x) + tanh(x) + exp(-x * x)\n"

TEST(refuses_a_swap_that_would_overload_it)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *loop;

	config.period_ns = 1000000000;
	loop = started_loop(SWING(1), KERNEL, &config);
	config.budget_ns = 800000000 - hrpinn_loop_config(loop)->budget_ns - 1000;
	started_loop(COUNTER, KERNEL, &config);
	EXPECT_EQ(-EBUSY, hrpinn_loop_swap(loop, handle_of(SWING(64), KERNEL), 0));
}

TEST(its_rings_count_against_the_memory_cap)
{
	struct hrpinn_loop_config config = quick_config();
	unsigned int old = set_parameter("memory_limit_mb", 16);

	config.row_slots = HRPINN_LOOP_MAX_SLOTS;
	EXPECT_EQ(EDQUOT, refusal_of(&config));
	set_parameter("memory_limit_mb", old);
}

TEST(refuses_bad_calls)
{
	struct hrpinn_loop_create create = { .config = quick_config(), .padding = 1 };
	struct hrpinn_loop_swap swap = { .fd = unbound_fd() };
	int program = bound_fd(COUNTER), fd;

	EXPECT_ERRNO(EBADFD, ioctl(swap.fd, HRPINN_IOC_LOOP_CREATE, &create));
	EXPECT_ERRNO(EINVAL, ioctl(program, HRPINN_IOC_LOOP_CREATE, &create));
	EXPECT_ERRNO(EFAULT, ioctl(program, HRPINN_IOC_LOOP_CREATE, BAD_ADDRESS));
	create.padding = 0;
	ASSERT_EQ(0, ioctl(program, HRPINN_IOC_LOOP_CREATE, &create));
	fd = create.fd;
	EXPECT_ERRNO(ENOTTY, ioctl(fd, HRPINN_IOC_LOOP_CREATE, &create));
	EXPECT_ERRNO(EFAULT, ioctl(fd, HRPINN_IOC_LOOP_START, BAD_ADDRESS));
	EXPECT_ERRNO(EINVAL, ioctl(fd, HRPINN_IOC_LOOP_START, &(uint64_t){ UINT64_MAX }));
	EXPECT_ERRNO(EFAULT, ioctl(fd, HRPINN_IOC_LOOP_SWAP, BAD_ADDRESS));
	EXPECT_ERRNO(EBADFD, ioctl(fd, HRPINN_IOC_LOOP_SWAP, &swap));
	swap.fd = fd;
	EXPECT_ERRNO(EBADF, ioctl(fd, HRPINN_IOC_LOOP_SWAP, &swap));
	EXPECT_ERRNO(EINVAL, (long)mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0));
	EXPECT_ERRNO(EINVAL, (long)mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 65536));
	EXPECT_ERRNO(EINVAL,
		     (long)mmap(NULL, create.layout.size + 65536, PROT_READ, MAP_SHARED, fd, 0));
}

/* As a program that knows only HRPINN_IOC_LOOP_CREATE would. */
TEST(runs_and_swaps_by_the_first_ioctls_alone)
{
	struct hrpinn_loop_create create = { .config = quick_config() };
	struct hrpinn_loop_swap swap = { .fd = bound_fd(GROWTH) };
	const struct hrpinn_loop_row *row;
	char *mapping;

	create.config.state[0] = 3;
	create.config.inputs[0] = 0.0001;
	create.config.row_slots = 16384;
	ASSERT_EQ(0, ioctl(swap.fd, HRPINN_IOC_LOOP_CREATE, &create));
	mapping = mmap(NULL, create.layout.size, PROT_READ, MAP_SHARED, create.fd, 0);
	ASSERT_NE(MAP_FAILED, mapping);
	ASSERT_EQ(0, ioctl(create.fd, HRPINN_IOC_LOOP_START, &(uint64_t){ 0 }));
	EXPECT_EQ(0, ioctl(create.fd, HRPINN_IOC_LOOP_SWAP, &swap));
	EXPECT_EQ(0, ioctl(create.fd, HRPINN_IOC_LOOP_STOP));
	row = (void *)(mapping + create.layout.rows + create.layout.row_size);
	EXPECT_EQ(80, create.layout.row_size);
	EXPECT_TRUE(row->sequence == 1 && row->values[0] == 3.0003f);
}

static short events_of(struct hrpinn_loop *loop, short events, int timeout_ms)
{
	struct pollfd watched = { .fd = hrpinn_loop_fd(loop), .events = events };

	MUST(poll(&watched, 1, timeout_ms) >= 0);
	return watched.revents;
}

TEST(poll_and_perf_see_rows_and_a_fault)
{
	struct perf_event_attr faults = pmu_event("faults"), misses = pmu_event("deadline_misses");
	int fault_fd = open_event(&faults, -1, 0), miss_fd = open_event(&misses, -1, 0);
	struct hrpinn_loop_config config = quick_config();
	const struct hrpinn_loop_stats *stats;
	struct hrpinn_loop *loop;

	config.cpu = 0;
	config.state[0] = 1;
	config.inputs[0] = 1;
	loop = try_loop(GROWTH, KERNEL, &config);
	ASSERT_NE(NULL, loop);
	EXPECT_EQ(0, events_of(loop, POLLIN, 0));
	ASSERT_EQ(0, hrpinn_loop_start(loop, monotonic_ns() - 10 * config.period_ns));
	EXPECT_TRUE(events_of(loop, POLLIN, -1) & POLLIN);
	EXPECT_EQ(POLLHUP | POLLERR, events_of(loop, 0, -1));
	EXPECT_EQ(-ERANGE, read_to_end(loop));
	EXPECT_EQ(POLLHUP | POLLERR, events_of(loop, POLLIN, 0));
	EXPECT_EQ(GROWTH_STEPS, hrpinn_loop_status(loop)->rows_written);

	stats = &hrpinn_loop_status(loop)->stats;
	EXPECT_EQ(1, event_count(fault_fd));
	EXPECT_EQ(stats->late_wakeups + stats->slow_steps + stats->backlog, event_count(miss_fd));
	EXPECT_GE(event_count(miss_fd), 10);
}

TEST(closing_ends_it_though_a_mapping_remains)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *loop = started_loop(COUNTER, KERNEL, &config);
	pid_t child = fork();

	/* A child's exit closes its copy, which is not the owner's. */
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
	EXPECT_EQ(HRPINN_END_NONE, hrpinn_loop_status(loop)->end);
	close(hrpinn_loop_fd(loop));
	EXPECT_EQ(HRPINN_END_STOPPED, hrpinn_loop_status(loop)->end);
	EXPECT_TRUE(thread_goes(getpid()));
}

TEST(its_owners_death_ends_it_though_a_child_has_the_descriptor)
{
	int ready[2];
	pid_t owner, heir;

	ASSERT_EQ(0, pipe(ready));
	owner = fork();
	if (!owner) {
		struct hrpinn_loop_config config = quick_config();

		started_loop(COUNTER, KERNEL, &config);
		heir = fork();
		MUST(!heir || write(ready[1], &heir, sizeof(heir)) > 0);
		for (;;)
			pause();
	}
	close(ready[1]);
	ASSERT_EQ(sizeof(heir), read(ready[0], &heir, sizeof(heir)));
	EXPECT_NE(0, thread_of(owner));
	kill(owner, SIGKILL);
	waitpid(owner, NULL, 0);
	EXPECT_TRUE(thread_goes(owner));
	kill(heir, SIGKILL);
}

TEST(unplugging_its_cpu_is_a_fault)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *running, *waiting, *elsewhere;

	if (!plug_second_cpu(true))
		SKIP(return, "no CPU can be unplugged");
	config.cpu = 0;
	elsewhere = started_loop(COUNTER, KERNEL, &config);
	config.cpu = 1;
	running = started_loop(COUNTER, KERNEL, &config);
	waiting = try_loop(COUNTER, KERNEL, &config);
	ASSERT_TRUE(waiting && next_row(running, NULL));
	plug_second_cpu(false);
	EXPECT_EQ(EINVAL, refusal_of(&config));
	plug_second_cpu(true);
	EXPECT_EQ(HRPINN_END_CPU_OFFLINE, hrpinn_loop_status(running)->end);
	EXPECT_EQ(-ENODEV, hrpinn_loop_stop(waiting));
	EXPECT_EQ(0, hrpinn_loop_stop(elsewhere));
}

TEST(suspend_is_a_fault)
{
	struct hrpinn_loop_config config = quick_config();
	struct hrpinn_loop *loop = started_loop(COUNTER, KERNEL, &config);

	if (!rehearse_suspend())
		SKIP(return, "this kernel cannot rehearse a suspend");
	EXPECT_EQ(-ECANCELED, hrpinn_loop_stop(loop));
	EXPECT_EQ(0, refusal_of(&config));
}

TEST_HARNESS_MAIN
