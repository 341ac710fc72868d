// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * usage: soak SECONDS | soak once
 *
 * Workers, which are killed and replaced at random, use the module from several
 * threads that share their descriptors. Any call may fail, but one that succeeds
 * must be right. "once" loads, keeps and runs a program, and expects that to succeed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "runtime/hrpinn_loop.h"
#include "tests/kselftest/support/kernel.h"

#define WORKERS 3
#define THREADS 3
#define SLOTS 4
#define MOST_STEPS 6000
/* Each of a worker's descriptors has a fixed number, so that no other file ever takes it. */
#define FIRST_SLOT 100
/* Adds 1 to its state, like COUNTER, at a period that a slow guest can keep. */
#define TICKER "step 32 Hz\nintegrator euler\nstate n\nn' = 32\n"

#define DRIVER "step 32 Hz\nstate n\ninput u\nnext n = n + 1\noutput on = 1\n"

static struct hrpinn_header *image, *driver;
static struct perf_event_attr steps_event;
/*
 * Every second worker meets failing allocations, and the others drive ports. The driver core
 * warns, and leaves a file behind, if a small allocation fails while it removes a device link.
 */
static bool meets_failures;

static unsigned int below(struct rng *rng, unsigned int limit)
{
	return rng_next(rng) % limit;
}

static const char *some_name(struct rng *rng)
{
	static const char *const names[] = { "soak0", "soak1", "soak2" };

	return names[below(rng, ARRAY_SIZE(names))];
}

/* Closes what @slot held, perhaps under another thread's call. */
static void reopen(int slot)
{
	int fd = open(HRPINN_DEVICE, O_RDWR);

	if (fd < 0)
		return;
	dup2(fd, slot);
	close(fd);
}

static bool load(int fd, struct rng *rng __attribute__((unused)))
{
	reopen(fd);
	return !load_image(fd, image);
}

static bool keep(int fd, struct rng *rng)
{
	return !name_ioctl(fd, HRPINN_IOC_KEEP, some_name(rng), HRPINN_NAME_REPLACE);
}

static bool step(int fd, struct rng *rng)
{
	double start = below(rng, 1000), state = start;
	struct hrpinn_ioc_step request = { .state = ADDRESS(&state) };

	if (ioctl(fd, HRPINN_IOC_STEP, &request))
		return false;
	MUST(state == start + 1);
	return true;
}

static bool roll_out(int fd, struct rng *rng)
{
	float rows[MOST_STEPS];
	double state = 0;
	struct hrpinn_ioc_rollout request = {
		.plan.state = ADDRESS(&state),
		.plan.steps = 1 + below(rng, MOST_STEPS),
		.plan.rows = ADDRESS(rows),
		.plan.every = 1,
		.plan.flags = below(rng, 16) & ~HRPINN_PLAN_FIRST_ROW,
	};

	if (ioctl(fd, HRPINN_IOC_ROLLOUT, &request))
		return false;
	MUST(state == request.plan.steps);
	for (size_t i = 0; i < request.plan.steps; i++)
		MUST(rows[i] == i + 1);
	return true;
}

static bool batch(int fd, struct rng *rng)
{
	double state = 0, finals[200];
	struct hrpinn_ioc_batch request = {
		.plan.state = ADDRESS(&state),
		.plan.steps = below(rng, 10),
		.count = 1 + below(rng, ARRAY_SIZE(finals)),
		.finals = ADDRESS(finals),
	};

	if (ioctl(fd, HRPINN_IOC_BATCH, &request))
		return false;
	for (size_t i = 0; i < request.count; i++)
		MUST(finals[i] == request.plan.steps);
	return true;
}

static bool attach_perf(int fd, struct rng *rng)
{
	struct perf_event_attr attr = steps_event;
	int event = below(rng, 2) ? open_event(&attr, 0, -1) : open_event(&attr, -1, 0);

	if (event < 0)
		return false;
	step(fd, rng);
	close(event);
	return true;
}

static bool list(int fd, struct rng *rng __attribute__((unused)))
{
	struct hrpinn_ioc_info next = {};

	while (!ioctl(fd, HRPINN_IOC_NEXT, &next))
		MUST(!strncmp(next.name, "soak", 4));
	return errno == ENOENT;
}

static bool pass_bad_pointer(int fd, struct rng *rng)
{
	struct hrpinn_ioc_load load = { .image = BAD_ADDRESS, .size = 1 + below(rng, 100000) };
	double state = 0;
	struct hrpinn_ioc_rollout rollout = {
		.plan = { .state = ADDRESS(&state), .steps = 9, .rows = BAD_ADDRESS, .every = 1 },
	};
	int fresh = open(HRPINN_DEVICE, O_RDWR);

	MUST(ioctl(fresh, HRPINN_IOC_LOAD, &load));
	close(fresh);
	MUST(ioctl(fd, HRPINN_IOC_STEP, BAD_ADDRESS) && ioctl(fd, HRPINN_IOC_ROLLOUT, &rollout));
	return errno == EFAULT;
}

static bool swap_under_loop(int fd __attribute__((unused)), struct rng *rng)
{
	struct hrpinn *first = hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL);
	struct hrpinn *second = hrpinn_open_image(image, image->size, HRPINN_BACKEND_KERNEL);
	struct hrpinn_loop_config config;
	struct hrpinn_loop_options options = { .context = below(rng, HRPINN_CONTEXT_THREAD + 1) };
	struct hrpinn_loop *loop = NULL;
	bool swapped;

	hrpinn_loop_defaults(&config);
	config.cpu = below(rng, 2);
	config.overrun = HRPINN_OVERRUN_SKIP;
	if (first && second)
		loop = hrpinn_loop_open(first, &config, &options, NULL, NULL, NULL);
	hrpinn_close(first);
	swapped = loop && !hrpinn_loop_start(loop, 0) && !hrpinn_loop_swap(loop, second, 0);
	hrpinn_close(second);
	hrpinn_loop_close(loop);
	return swapped;
}

/* A loop in the interrupt, or with sleeping ports in the thread, whose drivers may go at any time. */
static bool drive_ports(int fd __attribute__((unused)), struct rng *rng)
{
	static const char *const ports[] = {
		"output on gpio chip=hrpinn-rig line=4 safe=0\n",
		"input u encoder chip=hrpinn-rig a=0 b=1\noutput on pwm name=motor safe=0\n",
		"trigger gpio chip=hrpinn-rig line=2 timeout=9s\noutput on rig input=0 safe=0\n",
		"input u iio device=hrpinn-rig channel=voltage1\n"
		"output on can interface=vcan0 id=1 start=0 bits=8 safe=0\n",
	};
	unsigned int choice = below(rng, ARRAY_SIZE(ports));
	struct hrpinn_loop_options options = { .context = choice < 3 ? HRPINN_CONTEXT_INTERRUPT :
								       0 };
	struct hrpinn *program = hrpinn_open_image(driver, driver->size, HRPINN_BACKEND_KERNEL);
	char *path __autofree = xasprintf("%s/soak%u.ports", getenv("TMPDIR"), choice);
	const struct hrpinn_loop_row *row;
	struct hrpinn_loop_config config;
	struct hrpinn_loop *loop = NULL;
	uint64_t rows = 0;

	hrpinn_loop_defaults(&config);
	config.cpu = below(rng, 2);
	config.overrun = HRPINN_OVERRUN_SKIP;
	config.cycles = 1 + below(rng, 30);
	if (program &&
	    (!access(path, R_OK) || !file_write(path, ports[choice], strlen(ports[choice]))))
		loop = hrpinn_loop_open(program, &config, &options, NULL, NULL, path);
	hrpinn_close(program);
	if (loop && !hrpinn_loop_start(loop, 0))
		while (!hrpinn_loop_wait(loop, -1) && !hrpinn_loop_read(loop, &row, NULL))
			MUST(row->values[0] == rows++ && row->values[1] == 1);
	hrpinn_loop_close(loop);
	return rows;
}

static bool open_by_name(int fd, struct rng *rng)
{
	reopen(fd);
	return !name_ioctl(fd, HRPINN_IOC_OPEN, some_name(rng), 0);
}

static bool unload(int fd, struct rng *rng)
{
	return !name_ioctl(fd, HRPINN_IOC_UNLOAD, some_name(rng), 0);
}

#define ACTION(function) { #function, function }

static const struct action {
	const char *name;
	bool (*run)(int fd, struct rng *rng);
} actions[] = {
	ACTION(load),
	ACTION(keep),
	ACTION(step),
	ACTION(roll_out),
	ACTION(batch),
	ACTION(attach_perf),
	ACTION(list),
	ACTION(pass_bad_pointer),
	ACTION(swap_under_loop),
	ACTION(drive_ports),
	ACTION(open_by_name),
	ACTION(unload),
};

/* Shared by all workers. */
static struct tally {
	atomic_ulong tried[ARRAY_SIZE(actions)], succeeded[ARRAY_SIZE(actions)];
	atomic_ulong out_of_memory;
} *tally;

static void *work(void *seed)
{
	struct rng rng = rng_seed((uintptr_t)seed, 0);

	if (meets_failures && below(&rng, THREADS))
		write_text("/proc/thread-self/make-it-fail", "1");
	for (;;) {
		unsigned int i = below(&rng, ARRAY_SIZE(actions));

		if (meets_failures && actions[i].run == drive_ports)
			continue;
		tally->tried[i]++;
		if (actions[i].run(FIRST_SLOT + below(&rng, SLOTS), &rng))
			tally->succeeded[i]++;
		else if (errno == ENOMEM)
			tally->out_of_memory++;
	}
	return NULL;
}

static pid_t start_worker(struct rng *rng)
{
	uintptr_t seed = rng_next(rng);
	pthread_t thread;
	pid_t worker;

	meets_failures = !meets_failures;
	worker = fork();
	MUST(worker >= 0);
	if (worker)
		return worker;
	for (int i = 1; i < THREADS; i++)
		MUST(!pthread_create(&thread, NULL, work, (void *)(seed + i)));
	work((void *)seed);
	_exit(1);
}

/* False if the worker had given up before. */
static bool kill_worker(pid_t worker)
{
	int status;

	kill(worker, SIGKILL);
	MUST(waitpid(worker, &status, 0) == worker);
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

static int report(unsigned long kills, unsigned long wrong)
{
	bool injected = !access("/proc/self/make-it-fail", F_OK);
	size_t test = 0;

	printf("1..%zu\n", ARRAY_SIZE(actions) + 2);
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		printf("%sok %zu %s: %lu of %lu succeeded\n", tally->succeeded[i] ? "" : "not ",
		       ++test, actions[i].name, tally->succeeded[i], tally->tried[i]);
	printf("%sok %zu %lu calls ran out of memory%s\n",
	       tally->out_of_memory || !injected ? "" : "not ", ++test, tally->out_of_memory,
	       injected ? "" : " # SKIP no fault injection");
	printf("%sok %zu %lu of %lu killed workers had met a wrong result\n", wrong ? "not " : "",
	       ++test, wrong, kills);
	return !!wrong;
}

/* Rounds end with every worker dead and a pause, in which rmmod can succeed. */
static int soak(double seconds, struct rng *rng)
{
	uint64_t end = monotonic_ns() + seconds * 1e9;
	unsigned long kills = 0, wrong = 0;
	char *pause __autofree = xasprintf("%s/soak.pause", getenv("TMPDIR"));
	pid_t workers[WORKERS];

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	MUST(tally != MAP_FAILED);
	while (monotonic_ns() < end) {
		for (int i = 0; i < WORKERS; i++)
			workers[i] = start_worker(rng);
		for (int i = 0; i < 5 * WORKERS; i++, kills++) {
			usleep(below(rng, 1500000));
			wrong += !kill_worker(workers[i % WORKERS]);
			if (i < 4 * WORKERS)
				workers[i % WORKERS] = start_worker(rng);
		}
		/* The script ends the pause by its next try, however slow the guest is. */
		MUST(!file_write(pause, "", 0));
		for (int tries = 0; tries < 3000 && !access(pause, F_OK); tries++)
			usleep(100000);
	}
	return report(kills, wrong);
}

static int once(struct rng *rng)
{
	for (size_t i = 0; actions[i].run != swap_under_loop; i++)
		MUST(actions[i].run(FIRST_SLOT, rng));
	return 0;
}

int main(int argc, char **argv)
{
	struct rng rng = rng_seed(1, 0);
	double seconds;

	MUST(argc == 2);
	image = image_of(TICKER);
	driver = image_of(DRIVER);
	steps_event = pmu_event("steps");
	if (!strcmp(argv[1], "once"))
		return once(&rng);
	MUST(parse_number(argv[1], &seconds));
	return soak(seconds, &rng);
}
