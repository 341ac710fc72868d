// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A loop in a thread of this process, which runs the kernel's periods around clock_nanosleep(). */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "runtime/error.h"
#include "runtime/fpenv.h"
#include "runtime/handle.h"
#include "runtime/loop.h"

#define NS_PER_S 1000000000ULL
#define NS_PER_MS 1000000ULL
/* A long sleep is cut into naps, between which the thread sees that it is to stop. */
#define NAP_NS (50 * NS_PER_MS)

struct model {
	struct hrpinn_stepper stepper;
	struct hrpinn *program;
};

/* @wakeup tells the thread to start or to stop; @news tells the reader of a row or the end. */
struct hrpinn_loop_thread {
	struct hrpinn_period period;
	struct model *model;
	pthread_t id;
	sem_t wakeup, news;
	bool joinable, started, stopping;
};

static uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S),
				  .tv_nsec = (long)(ns % NS_PER_S) };
}

/* The copy holds the shared object too, so that @program may be closed. */
static void share_native_code(struct hrpinn *copy, const struct hrpinn *program)
{
	struct link_map *object;

	if (program->library && !dlinfo(program->library, RTLD_DI_LINKMAP, &object))
		copy->library = dlopen(object->l_name, RTLD_NOW | RTLD_NOLOAD);
	if (copy->library)
		hrpinn_machine_use_native(copy->machine,
					  dlsym(copy->library, "hrpinn_native_code"));
}

/* The loop has a copy of the program, and so a machine, of its own. */
static struct model *model_create(const struct hrpinn *program)
{
	struct hrpinn *copy =
		hrpinn_open_image(program->header, program->header->size, HRPINN_BACKEND_USER);
	struct model *model = copy ? malloc(sizeof(*model)) : NULL;

	if (!model) {
		hrpinn_close(copy);
		return NULL;
	}
	share_native_code(copy, program);
	*model = (struct model){ { .program = copy->header, .machine = copy->machine }, copy };
	return model;
}

static void model_destroy(struct model *model)
{
	if (model)
		hrpinn_close(model->program);
	free(model);
}

/* Enters the kernel only if the reader sleeps. */
static void tell_reader(struct hrpinn_loop_thread *thread)
{
	int pending;

	/* The reader that takes a pending post then sees the row. */
	smp_mb();
	sem_getvalue(&thread->news, &pending);
	if (!pending)
		sem_post(&thread->news);
}

static void run_periods(struct hrpinn_loop_thread *thread)
{
	struct hrpinn_period *period = &thread->period;
	uint64_t now_ns = clock_ns();

	while (!READ_ONCE(thread->stopping)) {
		if (now_ns < period->deadline_ns) {
			uint64_t left_ns = period->deadline_ns - now_ns;
			struct timespec until =
				timespec_of(now_ns + (left_ns < NAP_NS ? left_ns : NAP_NS));

			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
			now_ns = clock_ns();
			continue;
		}
		if (!hrpinn_period_begin(period, now_ns))
			break;
		hrpinn_period_step(period);
		now_ns = clock_ns();
		if (!hrpinn_period_finish(period, now_ns))
			break;
		tell_reader(thread);
	}
}

static void *thread_main(void *data)
{
	struct hrpinn_loop_thread *thread = data;

	hrpinn_fpenv_write(FPENV_DEFAULT);
	while (sem_wait(&thread->wakeup))
		;
	run_periods(thread);
	hrpinn_period_end(&thread->period, HRPINN_END_STOPPED);
	sem_post(&thread->news);
	return NULL;
}

static int place(struct hrpinn_loop_config *config)
{
	cpu_set_t allowed;
	int cpu;

	if (config->priority > (uint32_t)sched_get_priority_max(SCHED_FIFO))
		return fail(EINVAL, "the priority is outside 0 to 99");
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return fail(errno, "cannot read the affinity mask: %m");
	if (config->cpu == -1)
		for (cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed))
				config->cpu = cpu;
	if (config->cpu < 0 || !CPU_ISSET(config->cpu, &allowed))
		return fail(EPERM, "the CPU is outside the caller's affinity mask");
	return 0;
}

static int spawn(struct hrpinn_loop_thread *thread, const struct hrpinn_loop_config *config)
{
	struct sched_param parameter = { .sched_priority = (int)config->priority };
	pthread_attr_t attributes;
	cpu_set_t cpus;
	sigset_t signals;
	int error;

	CPU_ZERO(&cpus);
	CPU_SET(config->cpu, &cpus);
	sigfillset(&signals);
	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, config->priority ? SCHED_FIFO : SCHED_OTHER);
	pthread_attr_setschedparam(&attributes, &parameter);
	error = pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	error = error ?: pthread_attr_setsigmask_np(&attributes, &signals);
	error = error ?: pthread_create(&thread->id, &attributes, thread_main, thread);
	pthread_attr_destroy(&attributes);
	if (error == EPERM)
		return fail(error,
			    "priority %u needs CAP_SYS_NICE or RLIMIT_RTPRIO; 0 needs neither",
			    config->priority);
	if (error)
		return fail(error, "cannot create its thread: %m");
	thread->joinable = true;
	return 0;
}

static int check_options(const struct hrpinn_loop *loop)
{
	const struct hrpinn_loop_options *options = &loop->options;

	if (loop->ports)
		return fail(EOPNOTSUPP, "ports need the kernel backend");
	if (options->context == HRPINN_CONTEXT_INTERRUPT || options->early_ns ||
	    options->flags & HRPINN_OPTION_MEASURE_EARLY)
		return fail(EOPNOTSUPP,
			    "the interrupt and the early timer need the kernel backend");
	return 0;
}

static int create(struct hrpinn_loop *loop, struct hrpinn *program, const double *state,
		  const double *inputs)
{
	struct hrpinn_loop_thread *thread;
	const char *cause;
	void *mapping;
	int ret;

	ret = hrpinn_period_configure(&loop->config, &loop->options, program->header, &loop->layout,
				      &cause);
	if (ret)
		return fail(-ret, "%s", cause);
	ret = check_options(loop) ?: place(&loop->config);
	if (ret)
		return ret;
	mapping = mmap(NULL, loop->layout.size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (mapping == MAP_FAILED)
		return fail(errno, "cannot map its rings: %m");
	loop->shared = mapping;
	loop->shared->context = HRPINN_CONTEXT_THREAD;
	loop->shared->reason = HRPINN_REASON_PROCESS;

	thread = calloc(1, sizeof(*thread));
	if (!thread)
		return fail(ENOMEM, "%m");
	loop->thread = thread;
	sem_init(&thread->wakeup, 0, 0);
	sem_init(&thread->news, 0, 0);
	thread->model = model_create(program);
	if (!thread->model)
		return fail(ENOMEM, "%m");
	hrpinn_period_init(&thread->period, &loop->config, &loop->options, &loop->layout,
			   loop->shared, &thread->model->stepper);
	ret = hrpinn_period_set_start(&thread->period, state, inputs, &cause);
	return ret ? fail(-ret, "%s", cause) : spawn(thread, &loop->config);
}

static int start(struct hrpinn_loop *loop, uint64_t start_ns)
{
	struct hrpinn_loop_thread *thread = loop->thread;

	if (hrpinn_loop_end(loop))
		return -ESHUTDOWN;
	if (thread->started)
		return -EALREADY;
	hrpinn_period_start(&thread->period, start_ns, clock_ns());
	WRITE_ONCE(thread->started, true);
	sem_post(&thread->wakeup);
	return 0;
}

static void stop(struct hrpinn_loop *loop)
{
	struct hrpinn_loop_thread *thread = loop->thread;

	if (!thread->joinable)
		return;
	WRITE_ONCE(thread->stopping, true);
	sem_post(&thread->wakeup);
	pthread_join(thread->id, NULL);
	thread->joinable = false;
}

static void destroy(struct hrpinn_loop *loop)
{
	if (loop->thread) {
		stop(loop);
		sem_destroy(&loop->thread->wakeup);
		sem_destroy(&loop->thread->news);
		model_destroy(loop->thread->model);
		free(loop->thread);
	}
	if (loop->shared)
		munmap(loop->shared, loop->layout.size);
}

static bool is_done(struct hrpinn_change *change)
{
	/* Pairs with the period's release. */
	return smp_load_acquire(&change->done);
}

/* Looks twice a period, so that the thread has nobody but the reader to wake. */
static int hand_over(struct hrpinn_loop *loop, struct hrpinn_change *change)
{
	struct hrpinn_period *period = &loop->thread->period;
	uint64_t pause_ns = loop->config.period_ns / 2;
	struct timespec pause = timespec_of(pause_ns < NAP_NS ? pause_ns : NAP_NS);
	int ret = 0;

	/* Pairs with the exchange by which the period takes it. */
	smp_store_release(&period->offer, change);
	while (!is_done(change)) {
		if (ret && xchg(&period->offer, NULL))
			return -ret;
		ret = hrpinn_loop_end(loop) ? ESHUTDOWN :
					      clock_nanosleep(CLOCK_MONOTONIC, 0, &pause, NULL);
	}
	return 0;
}

static int swap(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		struct hrpinn_change *change, char cause[HRPINN_CAUSE_SIZE])
{
	struct hrpinn_loop_thread *thread = loop->thread;
	struct model *old = thread->model, *model = model_create(program);
	const char *text = "the loop has not started";
	int ret;

	if (!model)
		return -ENOMEM;
	change->stepper = &model->stepper;
	ret = hrpinn_period_prepare_swap(&thread->period, old->stepper.program, change->stepper,
					 flags, &text);
	if (ret || !READ_ONCE(thread->started)) {
		snprintf(cause, HRPINN_CAUSE_SIZE, "%s", text);
		ret = ret ?: -EAGAIN;
	}
	ret = ret ?: hand_over(loop, change);
	thread->model = ret ? old : model;
	model_destroy(ret ? model : old);
	return ret;
}

static int change(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		  const struct hrpinn_setting *settings, uint32_t count,
		  char cause[HRPINN_CAUSE_SIZE])
{
	struct hrpinn_change change = { .settings = settings, .count = count };

	if (program)
		return swap(loop, program, flags, &change, cause);
	if (hrpinn_loop_end(loop))
		return -ESHUTDOWN;
	if (READ_ONCE(loop->thread->started))
		return hand_over(loop, &change);
	hrpinn_period_apply(&loop->thread->period, &change);
	return 0;
}

static int wait_for_row(struct hrpinn_loop *loop, int timeout_ms)
{
	struct timespec until = timespec_of(timeout_ms < 0 ? HRPINN_LOOP_MAX_START_NS :
							     clock_ns() + timeout_ms * NS_PER_MS);

	while (!hrpinn_loop_ready(loop)) {
		if (sem_clockwait(&loop->thread->news, CLOCK_MONOTONIC, &until))
			return -errno;
		/* Pairs with tell_reader(). */
		smp_mb();
	}
	return 0;
}

const struct hrpinn_loop_backend hrpinn_loop_in_process = {
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.change = change,
	.wait = wait_for_row,
};
