// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a period costs and how late it is: in the kernel's interrupt, there with an early timer, in
 * the kernel's thread, and in a SCHED_FIFO thread of this process that does the same work. For a
 * guest whose clock counts instructions:
 *
 *	scripts/vm --icount '$HRPINN_BUILD/bench/loop models/duffing_kan_small.safetensors'
 *	scripts/vm --icount 'tests/driver/rig/load && $HRPINN_BUILD/bench/loop --ports'
 *
 * The first steps a model, and times each row's publication. The second reads a GPIO line of the
 * rig, runs a PI controller and sets the rig's PWM, which stamps each write itself.
 *
 * A period's cost is all that the machine does for it, firmware included: how much
 * the kernel's own account of idle time shrinks, or how much later a fixed load ends.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/gpio.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support/base.h"
#include "support/host/host.h"
#include "runtime/hrpinn_loop.h"
#include "model/hrpinn_model.h"
#include "tests/driver/rig/log.h"

#define PERIOD_NS 250000
#define PWM_NS 50000
#define IDLE_US 500000
#define WARM_UP_US 10000
#define SLOTS RIG_LOG_LENGTH
#define LOAD_BYTES (1 << 20)

/* The integral turns the duty round at its limits, so that every period has a new one to write. */
static const char controller[] =
	"step 250 us\ninput level\nstate integral\n"
	"error = 1 - level\n"
	"next integral = if(integral > 0.5, 0, integral + 8 * dt * error)\n"
	"output duty = clamp(0.1 * error + integral, 0, 1)\n";
static const char ports[] = "input level gpio chip=hrpinn-rig line=3\n"
			    "output duty pwm name=motor safe=0\n";

static void check(bool ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "loop: %s: %m (%s)\n", what, hrpinn_error());
	exit(EXIT_FAILURE);
}

static uint64_t idle_ns(void)
{
	char *text __autofree = file_read("/proc/timer_list", 1 << 20, &(size_t){ 0 });
	const char *field = text ? strstr(text, ".idle_sleeptime") : NULL;

	check(field, "/proc/timer_list");
	return strtoull(strchr(field, ':') + 1, NULL, 10);
}

static void rest(void)
{
	usleep(IDLE_US);
}

/* Page faults, large copies in system calls, and arithmetic in the process. */
static void use_memory(void)
{
	int fd = open("/dev/zero", O_RDONLY);
	volatile double x = 1;

	for (int round = 0; round < 100; round++) {
		char *memory = mmap(NULL, LOAD_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		check(memory != MAP_FAILED && read(fd, memory, LOAD_BYTES) == LOAD_BYTES, "memory");
		munmap(memory, LOAD_BYTES);
		for (int i = 0; i < 100000; i++)
			x = x * 0.5 + 1;
	}
	close(fd);
}

static void use_forks(void)
{
	char *memory = mmap(NULL, 16 * LOAD_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	for (int round = 0; round < 200; round++) {
		pid_t child = fork();

		if (!child)
			_exit(0);
		check(child > 0 && waitpid(child, NULL, 0) == child, "fork");
	}
	munmap(memory, 16 * LOAD_BYTES);
}

static void use_files(void)
{
	static char data[LOAD_BYTES];

	for (int round = 0; round < 75; round++) {
		int fd = open("/dev/shm/load", O_RDWR | O_CREAT, 0600);

		check(write(fd, data, sizeof(data)) > 0 && pread(fd, data, sizeof(data), 0) > 0,
		      "files");
		unlink("/dev/shm/load");
		close(fd);
	}
}

/* TCP over the guest's own loopback. */
static void use_network(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0),
	    peer;
	socklen_t size = sizeof(address);
	static char data[1 << 15];

	check(server >= 0 && client >= 0, "socket");
	check(!bind(server, &address, size) && !listen(server, 1) &&
		      !getsockname(server, &address, &size) && !connect(client, &address, size),
	      "the loopback interface");
	peer = accept(server, NULL, NULL);
	check(peer >= 0, "accept");
	for (int round = 0; round < 2000; round++)
		check(write(client, data, sizeof(data)) == sizeof(data) &&
			      recv(peer, data, sizeof(data), MSG_WAITALL) == sizeof(data),
		      "network");
	close(peer);
	close(client);
	close(server);
}

static const struct load {
	const char *name;
	void (*run)(void);
} loads[] = {
	{ "idle", rest },	{ "memory", use_memory },   { "fork", use_forks },
	{ "files", use_files }, { "network", use_network },
};

/* Reading the idle time holds a loop up, and so is outside the window. */
struct window {
	uint64_t start_ns, end_ns, busy_ns;
};

static struct window observe(const struct load *load)
{
	uint64_t idle = idle_ns();
	struct window window = { .start_ns = host_clock_ns(CLOCK_MONOTONIC) };

	load->run();
	window.end_ns = host_clock_ns(CLOCK_MONOTONIC);
	window.busy_ns = window.end_ns - window.start_ns - (idle_ns() - idle);
	return window;
}

static const struct way {
	const char *name;
	enum hrpinn_backend backend;
	struct hrpinn_loop_options options;
} ways[] = {
	{ "interrupt", HRPINN_BACKEND_KERNEL, { .context = HRPINN_CONTEXT_INTERRUPT } },
	{ "early",
	  HRPINN_BACKEND_KERNEL,
	  { .context = HRPINN_CONTEXT_INTERRUPT, .flags = HRPINN_OPTION_MEASURE_EARLY } },
	{ "thread", HRPINN_BACKEND_KERNEL, { .context = HRPINN_CONTEXT_THREAD } },
	{ "user", HRPINN_BACKEND_USER, {} },
};

/* One way at work: a loop, or for the ports without the module, a thread and its two files. */
struct trial {
	struct hrpinn *program;
	bool with_ports;
	uint64_t start_ns, first_write;
	struct hrpinn_loop *loop;
	pthread_t thread;
	int line, duty;
	bool stop;
};

static int open_match(const char *pattern, int flags)
{
	glob_t found;
	int fd;

	check(!glob(pattern, 0, NULL, &found), pattern);
	fd = open(found.gl_pathv[0], flags);
	globfree(&found);
	return fd;
}

static void set_pwm(const char *file, long value)
{
	char *pattern __autofree = xasprintf("/sys/class/pwm/pwmchip*/%s", file);
	int fd = open_match(pattern, O_WRONLY);

	check(dprintf(fd, "%ld", value) > 0, file);
	close(fd);
}

/* The kernel's interfaces for a process, at their cheapest: a system call for each port. */
static void *control(void *data)
{
	struct trial *trial = data;
	double state = 0;

	for (uint64_t ns = trial->start_ns; !__atomic_load_n(&trial->stop, __ATOMIC_RELAXED);
	     ns += PERIOD_NS) {
		const struct timespec due = { (time_t)(ns / 1000000000), (long)(ns % 1000000000) };
		struct gpio_v2_line_values level = { .mask = 1 };
		char text[8], *digit = text + sizeof(text);
		double duty;

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		ioctl(trial->line, GPIO_V2_LINE_GET_VALUES_IOCTL, &level);
		hrpinn_step_double(trial->program, &state, &(double){ (double)level.bits }, &duty);
		for (int left = (int)(duty * PWM_NS); left; left /= 10)
			*--digit = (char)('0' + left % 10);
		check(pwrite(trial->duty, digit, text + sizeof(text) - digit, 0) > 0, "duty_cycle");
	}
	return NULL;
}

static const struct rig_log *read_log(void)
{
	static struct rig_log log;
	int fd = open("/sys/kernel/debug/hrpinn_rig/log", O_RDONLY);

	check(read(fd, &log, sizeof(log)) == sizeof(log), "the rig's log");
	close(fd);
	return &log;
}

static void note_start(struct trial *trial)
{
	trial->first_write = trial->with_ports ? read_log()->writes : 0;
	trial->start_ns = host_clock_ns(CLOCK_MONOTONIC) + WARM_UP_US * 1000 / 2;
}

static void start_thread(struct trial *trial)
{
	struct gpio_v2_line_request request = { .offsets = { 3 },
						.num_lines = 1,
						.config.flags = GPIO_V2_LINE_FLAG_INPUT };
	int chip = open_match("/dev/gpiochip*", O_RDWR);

	check(!ioctl(chip, GPIO_V2_GET_LINE_IOCTL, &request), "the rig's line");
	close(chip);
	trial->line = request.fd;
	set_pwm("export", 0);
	set_pwm("pwm0/period", PWM_NS);
	set_pwm("pwm0/enable", 1);
	trial->duty = open_match("/sys/class/pwm/pwmchip*/pwm0/duty_cycle", O_WRONLY);
	note_start(trial);
	check(!pthread_create(&trial->thread, NULL, control, trial) &&
		      !pthread_setschedparam(trial->thread, SCHED_FIFO,
					     &(struct sched_param){ 80 }),
	      "a real-time thread");
}

static void start_loop(struct trial *trial, const struct way *way)
{
	double state[HRPINN_MAX_STATES] = { !trial->with_ports };
	struct hrpinn_loop_config config;

	hrpinn_loop_defaults(&config);
	config.period_ns = PERIOD_NS;
	config.flags = HRPINN_LOOP_ANY_PERIOD;
	config.row_slots = SLOTS;
	check(!file_write("/dev/shm/ports", ports, strlen(ports)), "ports");
	trial->loop = hrpinn_loop_open(trial->program, &config, &way->options, state, NULL,
				       trial->with_ports ? "/dev/shm/ports" : NULL);
	check(trial->loop, "create");
	note_start(trial);
	check(!hrpinn_loop_start(trial->loop, trial->start_ns), "start");
}

static void stop(struct trial *trial)
{
	if (trial->loop) {
		check(!hrpinn_loop_stop(trial->loop), "stop");
		return;
	}
	__atomic_store_n(&trial->stop, true, __ATOMIC_RELAXED);
	pthread_join(trial->thread, NULL);
	close(trial->line);
	close(trial->duty);
	set_pwm("unexport", 0);
}

/* Gives the number of periods within @window, and the @delay of each. */
static size_t collect(struct trial *trial, const struct window *window, double *delay)
{
	const struct rig_log *log = trial->with_ports ? read_log() : NULL;
	const struct hrpinn_loop_row *row;
	size_t count = 0;

	for (uint64_t n = 0;; n++) {
		uint64_t due_ns = trial->start_ns + n * PERIOD_NS, done_ns;

		check(n < SLOTS - 1, "the load took too long; is this --icount?");
		if (log ? trial->first_write + n == log->writes :
			  hrpinn_loop_read(trial->loop, &row, NULL))
			return count;
		done_ns = log ? log->entry[(trial->first_write + n) % SLOTS].ns : row->publish_ns;
		delay[count] = (double)done_ns - (double)due_ns;
		count += due_ns >= window->start_ns && done_ns <= window->end_ns;
	}
}

static void measure(struct trial trial, const struct way *way, const struct load *load,
		    const struct window *alone)
{
	static const double quantiles[] = { 0, 0.5, 0.99, 1 };
	static double delay[SLOTS];
	struct window shared;
	size_t count;

	check(trial.program, "open");
	if (trial.with_ports && way->backend == HRPINN_BACKEND_USER)
		start_thread(&trial);
	else
		start_loop(&trial, way);
	usleep(WARM_UP_US);
	shared = observe(load);
	stop(&trial);
	count = collect(&trial, &shared, delay);
	check(count, "no period was served");

	printf("%-9s %-7s %7zu %7.0f", way->name, load->name, count,
	       ((double)shared.busy_ns - (double)alone->busy_ns) / (double)count);
	sort_doubles(delay, count);
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		printf(" %7.0f", sorted_quantile(delay, count, quantiles[i]));
	putchar('\n');
	fflush(stdout);
	hrpinn_loop_close(trial.loop);
	hrpinn_close(trial.program);
}

int main(int argc, char **argv)
{
	bool with_ports = argc > 1 && !strcmp(argv[1], "--ports");
	struct hrpinn_model *model;
	void *image;
	size_t size;

	if (argc < 2 || argc > 3) {
		fputs("usage: loop MODEL|--ports [LOAD]\n", stderr);
		return 2;
	}
	model = with_ports ? hrpinn_model_parse(controller, strlen(controller), NULL) :
			     hrpinn_model_read(argv[1]);
	image = model ? hrpinn_model_compile(model, NULL, &size) : NULL;
	check(image, argv[1]);
	check(!system("ip link set lo up"), "the loopback interface");
	printf("Nanoseconds, which under --icount are instructions. Preemption: %s.\n",
	       host_preemption());
	printf("%33s %31s\n", "per", with_ports ? "deadline to write" : "deadline to publish");
	puts("way       load    periods  period     min  median     p99     max");
	for (const struct load *load = loads; load < loads + ARRAY_SIZE(loads); load++) {
		struct window alone;

		if (argv[2] && strcmp(argv[2], load->name) != 0)
			continue;
		load->run(); /* once, for its own page faults */
		alone = observe(load);
		for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way++)
			measure((struct trial){ .program = hrpinn_open_image(image, size,
									     way->backend),
						.with_ports = with_ports },
				way, load, &alone);
	}
	free(image);
	hrpinn_model_free(model);
	return 0;
}
