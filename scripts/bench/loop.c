// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a period costs in the kernel's loop, and in a SCHED_FIFO thread that runs the
 * same cycle around clock_nanosleep(). For a guest whose clock counts instructions:
 *
 *	scripts/vm --icount '$HRPINN_BUILD/bench/loop models/duffing_kan_small.safetensors'
 *
 * A period's cost is all that the machine does for it, firmware included: how much
 * the kernel's own account of idle time shrinks, or how much later a fixed load ends.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/host/host.h"
#include "runtime/hrpinn_loop.h"
#include "model/compile/compile.h"

#define PERIOD_NS 250000
#define IDLE_US 500000
#define WARM_UP_US 10000
#define SLOTS 16384
#define LOAD_BYTES (1 << 20)
#define LOAD_ROUNDS 200

static void check(bool ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "loop: %s: %m (%s)\n", what, hrpinn_error());
	exit(EXIT_FAILURE);
}

static uint64_t idle_ns(void)
{
	static char text[1 << 16];
	int fd = open("/proc/timer_list", O_RDONLY);
	ssize_t size = 0, more;
	const char *field;

	while ((more = read(fd, text + size, sizeof(text) - 1 - size)) > 0)
		size += more;
	close(fd);
	text[size] = 0;
	field = strstr(text, ".idle_sleeptime");
	check(field, "/proc/timer_list");
	return strtoull(strchr(field, ':') + 1, NULL, 10);
}

/* Page faults, large copies in system calls, and arithmetic in the process. */
static void load(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	volatile double x = 1;

	for (int round = 0; round < LOAD_ROUNDS; round++) {
		char *memory = mmap(NULL, LOAD_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		check(memory != MAP_FAILED && read(fd, memory, LOAD_BYTES) == LOAD_BYTES, "load");
		munmap(memory, LOAD_BYTES);
		for (int i = 0; i < 100000; i++)
			x = x * 0.5 + 1;
	}
	close(fd);
}

/* A sleep or the load. Reading the idle time holds a loop up, and so is outside it. */
struct window {
	uint64_t start_ns, end_ns, busy_ns;
};

static struct window observe(bool loaded)
{
	uint64_t idle = idle_ns();
	struct window window = { .start_ns = host_clock_ns(CLOCK_MONOTONIC) };

	if (loaded)
		load();
	else
		usleep(IDLE_US);
	window.end_ns = host_clock_ns(CLOCK_MONOTONIC);
	window.busy_ns = window.end_ns - window.start_ns - (idle_ns() - idle);
	return window;
}

static void print_spread(double *values, size_t count)
{
	static const double quantiles[] = { 0, 0.5, 0.99, 1 };

	sort_doubles(values, count);
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		printf(" %7.0f", sorted_quantile(values, count, quantiles[i]));
}

static void measure(const struct hrpinn_header *image, enum hrpinn_backend backend, bool loaded)
{
	static double from_wake[SLOTS], from_deadline[SLOTS];
	struct hrpinn *program = hrpinn_open_image(image, image->size, backend);
	struct hrpinn_loop_config config;
	const struct hrpinn_loop_row *row;
	struct hrpinn_loop *loop;
	struct window alone, shared;
	size_t count = 0;

	hrpinn_loop_defaults(&config);
	config.period_ns = PERIOD_NS;
	config.flags = HRPINN_LOOP_ANY_PERIOD;
	config.row_slots = SLOTS;
	config.state[0] = 1;
	loop = program ? hrpinn_loop_create(program, &config) : NULL;
	check(loop, "create");
	alone = observe(loaded);
	check(!hrpinn_loop_start(loop, 0), "start");
	usleep(WARM_UP_US);
	shared = observe(loaded);
	check(!hrpinn_loop_stop(loop), "stop");

	while (!hrpinn_loop_read(loop, &row, NULL)) {
		from_wake[count] = (double)(row->publish_ns - row->wake_ns);
		from_deadline[count] = (double)(row->publish_ns - row->deadline_ns);
		count += row->deadline_ns >= shared.start_ns && row->publish_ns <= shared.end_ns;
	}
	check(count && count < SLOTS / 2, "the load took too long; is this --icount?");
	printf("%-7s %-7s %7zu %7.0f", backend == HRPINN_BACKEND_USER ? "user" : "kernel",
	       loaded ? "loaded" : "idle", count,
	       ((double)shared.busy_ns - (double)alone.busy_ns) / (double)count);
	print_spread(from_wake, count);
	print_spread(from_deadline, count);
	putchar('\n');
	hrpinn_loop_close(loop);
	hrpinn_close(program);
}

int main(int argc, char **argv)
{
	struct program program;
	struct model *model;

	if (argc != 2) {
		fputs("usage: loop MODEL\n", stderr);
		return 2;
	}
	model = model_read(argv[1]);
	check(model && !compile(model, NULL, &program), argv[1]);
	printf("Nanoseconds, which under --icount are instructions. Preemption: %s.\n",
	       host_preemption());
	printf("%31s %31s %31s\n", "per", "wake-up to publish", "deadline to publish");
	puts("thread  machine periods  period     min  median     p99     max     min  median     p99     max");
	load(); /* once, for its own page faults */
	for (int loaded = 0; loaded < 2; loaded++) {
		measure(program.image, HRPINN_BACKEND_KERNEL, loaded);
		measure(program.image, HRPINN_BACKEND_USER, loaded);
	}
	program_release(&program);
	model_free(model);
	return 0;
}
