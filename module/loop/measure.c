// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What periods cost on this machine, and how late its timers are. */
#include <linux/cpu.h>
#include <linux/moduleparam.h>
#include <linux/sched.h>
#include <linux/workqueue.h>

#include "../section.h"
#include "loop.h"

#define WORK_TRIALS 5
#define OVERHEAD_TRIALS 16
/* They last for several of the scheduler's ticks, and drift across them. */
#define LATENCY_TRIALS 256
#define PAUSE_NS 97000

unsigned long hrpinn_overhead_ns[HRPINN_CONTEXT_THREAD + 1];
module_param_named(interrupt_overhead_ns, hrpinn_overhead_ns[HRPINN_CONTEXT_INTERRUPT], ulong,
		   0444);
MODULE_PARM_DESC(interrupt_overhead_ns, "What a timer's interrupt costs; measured on loading");
module_param_named(thread_overhead_ns, hrpinn_overhead_ns[HRPINN_CONTEXT_THREAD], ulong, 0444);
MODULE_PARM_DESC(thread_overhead_ns, "The same with the waking of a thread; measured on loading");

/* One shot of a timer, which stamps its interrupt and may wake a task. */
struct probe {
	struct hrtimer timer;
	struct task_struct *sleeper;
	u64 due_ns;
	u64 fired_ns;
};

static enum hrtimer_restart fire(struct hrtimer *timer)
{
	struct probe *probe = container_of(timer, struct probe, timer);

	WRITE_ONCE(probe->fired_ns, ktime_get_ns());
	if (probe->sleeper)
		wake_up_process(probe->sleeper);
	return HRTIMER_NORESTART;
}

static void arm(struct probe *probe, struct task_struct *sleeper)
{
	probe->sleeper = sleeper;
	probe->fired_ns = 0;
	probe->due_ns = ktime_get_ns() + PAUSE_NS;
	hrtimer_start(&probe->timer, probe->due_ns, HRTIMER_MODE_ABS_PINNED_HARD);
}

/* Gives the time at which the task ran again. */
static u64 sleep_through(struct probe *probe)
{
	u64 now_ns;

	arm(probe, current);
	for (;;) {
		set_current_state(TASK_UNINTERRUPTIBLE);
		if (READ_ONCE(probe->fired_ns))
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	now_ns = ktime_get_ns();
	hrtimer_cancel(&probe->timer);
	return now_ns;
}

/* Gives the gap that the interrupt made in a task that only reads the clock; 0 if unseen. */
static u64 spin_through(struct probe *probe)
{
	u64 before_ns = 0, gap_ns, now_ns;

	arm(probe, NULL);
	for (now_ns = ktime_get_ns(); !READ_ONCE(probe->fired_ns); now_ns = ktime_get_ns())
		before_ns = now_ns;
	gap_ns = before_ns ? ktime_get_ns() - before_ns : 0;
	hrtimer_cancel(&probe->timer);
	return gap_ns;
}

/* The least of each is the one that nothing else disturbed. A thread takes two switches. */
static long measure_overhead(void *data)
{
	u64 interrupt_ns = U64_MAX, switch_ns = U64_MAX;
	struct probe *probe = data;
	int trial;

	for (trial = 0; trial < OVERHEAD_TRIALS; trial++) {
		u64 gap_ns = spin_through(probe), woken_ns = sleep_through(probe);

		interrupt_ns = min(interrupt_ns, gap_ns ?: PAUSE_NS);
		switch_ns = min(switch_ns, woken_ns - probe->fired_ns);
	}
	hrpinn_overhead_ns[HRPINN_CONTEXT_INTERRUPT] = interrupt_ns;
	hrpinn_overhead_ns[HRPINN_CONTEXT_THREAD] = interrupt_ns + 2 * switch_ns;
	return 0;
}

static long worst_interrupt_latency(void *data)
{
	struct probe *probe = data;
	u64 worst_ns = 0;
	int trial;

	for (trial = 0; trial < LATENCY_TRIALS; trial++) {
		sleep_through(probe);
		worst_ns = max(worst_ns, probe->fired_ns - probe->due_ns);
	}
	return worst_ns;
}

/* One probe serves all, since a timer on the stack needs care that differs between kernels. */
static long probe_on(int cpu, long (*measure)(void *probe))
{
	static DEFINE_MUTEX(probe_lock);
	static struct probe probe;
	long ret;

	mutex_lock(&probe_lock);
	hrtimer_setup(&probe.timer, fire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
	cpus_read_lock();
	ret = work_on_cpu(cpu_online(cpu) ? cpu : cpumask_first(cpu_online_mask), measure, &probe);
	cpus_read_unlock();
	mutex_unlock(&probe_lock);
	return ret;
}

void hrpinn_measure_overhead(void)
{
	probe_on(raw_smp_processor_id(), measure_overhead);
}

u64 hrpinn_measure_latency(const struct hrpinn_loop *loop, enum hrpinn_loop_context context)
{
	return probe_on(loop->config.cpu, worst_interrupt_latency) + hrpinn_overhead_ns[context];
}

struct trial {
	struct hrpinn_observer observer;
	struct hrpinn_reading reading;
};

static u64 time_period(const struct hrpinn_period *period, const struct hrpinn_loop_model *model,
		       struct trial *trial)
{
	const struct hrpinn_stepper *stepper = &model->stepper;
	struct hrpinn_observer *observer = &trial->observer;
	struct hrpinn_section section;

	hrpinn_period_carry_state(period, stepper, observer->state);
	observer->predicted = false;
	hrpinn_section_begin(&section, false);
	if (!hrpinn_observer_respond(observer, stepper, &trial->reading))
		hrpinn_observer_predict(observer, stepper, &trial->reading);
	hrpinn_section_end(&section, model->runner->program, 0);
	return section.end_ns - section.start_ns;
}

/*
 * The fastest trial is the one that no interrupt disturbed. Half as much again allows for
 * caches that have gone cold between periods. The state may leave the patches at any time,
 * so the trials do without them.
 */
int hrpinn_measure_work(const struct hrpinn_loop *loop, struct hrpinn_loop_model *model)
{
	const struct hrpinn_period *period = &loop->period;
	struct hrpinn_machine *machine = model->stepper.machine;
	struct trial *trial = hrpinn_alloc(sizeof(*trial));
	u64 best_ns = U64_MAX;
	int i;

	if (IS_ERR(trial))
		return PTR_ERR(trial);
	hrpinn_observer_init(&trial->observer, &loop->config.observer, model->stepper.program,
			     period->observer.outputs_first);
	trial->observer.columns = period->observer.columns;
	trial->observer.begun = true;
	hrpinn_ring_copy_doubles(trial->reading.values, period->reading.values,
				 model->stepper.program->inputs);
	trial->reading.measured = true;
	trial->observer.last = trial->reading;

	hrpinn_machine_use_patches(machine, false);
	for (i = 0; i < WORK_TRIALS; i++) {
		best_ns = min(best_ns, time_period(period, model, trial));
		cond_resched();
	}
	hrpinn_machine_use_patches(machine, true);
	hrpinn_machine_reset(machine);
	hrpinn_free(trial);
	best_ns += loop->ports ? loop->ports->busy_ns : 0;
	model->work_ns = best_ns + best_ns / 2;
	return 0;
}
