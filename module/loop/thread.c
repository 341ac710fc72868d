// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/kthread.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <uapi/linux/sched/types.h>

#include "loop.h"
#include "../section.h"

/* Allowed in each period for the timer's interrupt and two context switches. */
#define OVERHEAD_NS 10000
#define TRIALS 5

/*
 * The timer sets itself for the next deadline, so that the hardware is programmed
 * once a period and the thread only has to call schedule(). It does so only while
 * the thread keeps up: a starved thread must not cost an interrupt every period.
 */
static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct hrpinn_loop *loop = container_of(timer, struct hrpinn_loop, timer);
	u64 due_ns = READ_ONCE(loop->armed_ns), next_ns = due_ns + loop->config.period_ns;

	if (READ_ONCE(loop->wanted_ns) != due_ns) {
		WRITE_ONCE(loop->armed_ns, 0);
		return HRTIMER_NORESTART;
	}
	WRITE_ONCE(loop->fired_ns, due_ns);
	WRITE_ONCE(loop->armed_ns, next_ns);
	hrtimer_set_expires(timer, next_ns);
	wake_up_process(loop->thread);
	return HRTIMER_RESTART;
}

/*
 * The timer is pinned to the thread's CPU, so tick() comes between two of these
 * statements and never beside one. Returns false if the thread is to stop.
 */
static bool sleep_until(struct hrpinn_loop *loop, u64 deadline_ns)
{
	bool due;

	WRITE_ONCE(loop->wanted_ns, deadline_ns);
	if (READ_ONCE(loop->armed_ns) != deadline_ns && READ_ONCE(loop->fired_ns) != deadline_ns) {
		hrtimer_cancel(&loop->timer);
		WRITE_ONCE(loop->armed_ns, deadline_ns);
		hrtimer_start(&loop->timer, deadline_ns, HRTIMER_MODE_ABS_PINNED_HARD);
	}
	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE);
		due = READ_ONCE(loop->fired_ns) == deadline_ns;
		if (due || kthread_should_stop())
			break;
		schedule();
		if (READ_ONCE(loop->fired_ns) == deadline_ns)
			return true;
	}
	__set_current_state(TASK_RUNNING);
	return due;
}

static bool wait_for_start(struct hrpinn_loop *loop)
{
	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE);
		/* Pairs with hrpinn_loop_start(). */
		if (smp_load_acquire(&loop->started) || kthread_should_stop())
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	return !kthread_should_stop();
}

static struct hrpinn_program *program_of(const struct hrpinn_period *cycle)
{
	return container_of(cycle->stepper, struct hrpinn_loop_model, stepper)->runner->program;
}

/* The section's two stamps are the only readings of the clock, which is slow on some boards. */
static bool serve_period(struct hrpinn_loop *loop, u64 *now_ns)
{
	struct hrpinn_period *cycle = &loop->cycle;
	u64 misses = cycle->misses;
	struct hrpinn_section section;
	bool stepped = false, more;

	hrpinn_section_begin(&section, false);
	/* Unplugging moves threads away before it tells anybody. */
	if (smp_processor_id() != loop->config.cpu) {
		cycle->end = HRPINN_END_CPU_OFFLINE;
	} else if (hrpinn_period_begin(cycle, section.start_ns)) {
		hrpinn_period_step(cycle);
		stepped = !cycle->end;
	}
	hrpinn_section_end(&section, program_of(cycle), stepped);

	*now_ns = section.end_ns;
	more = hrpinn_period_finish(cycle, section.end_ns);
	if (cycle->misses != misses)
		hrpinn_count(program_of(cycle), HRPINN_EVENT_DEADLINE_MISSES,
			     cycle->misses - misses);
	if (cycle->flags & HRPINN_ROW_OUT_OF_RANGE)
		hrpinn_count(program_of(cycle), HRPINN_EVENT_OUT_OF_RANGE, 1);
	return more;
}

static void run_periods(struct hrpinn_loop *loop)
{
	u64 now_ns = 0;

	while (!kthread_should_stop()) {
		if (now_ns >= loop->cycle.deadline_ns)
			cond_resched();
		else if (!sleep_until(loop, loop->cycle.deadline_ns))
			break;
		if (!serve_period(loop, &now_ns))
			break;
		if (wq_has_sleeper(&loop->wait))
			wake_up_interruptible_all(&loop->wait);
	}
}

static void end_loop(struct hrpinn_loop *loop)
{
	struct hrpinn_period *cycle = &loop->cycle;

	hrtimer_cancel(&loop->timer);
	if (!cycle->end)
		cycle->end = READ_ONCE(loop->halt);
	if (hrpinn_period_errno(cycle->end))
		hrpinn_note_fault(program_of(cycle), hrpinn_period_errno(cycle->end), cycle->steps);
	/* Before the mapping says so: whoever reads it there can count on a free CPU. */
	smp_store_release(&loop->ended, true);
	hrpinn_period_end(cycle, cycle->end);
	wake_up_interruptible_all(&loop->wait);
}

static int thread_main(void *data)
{
	struct hrpinn_loop *loop = data;

	if (wait_for_start(loop))
		run_periods(loop);
	end_loop(loop);
	return 0;
}

int hrpinn_loop_thread_create(struct hrpinn_loop *loop)
{
	const struct sched_attr attr = {
		.size = sizeof(attr),
		.sched_policy = SCHED_FIFO,
		.sched_priority = loop->config.priority,
	};
	struct task_struct *thread;
	int ret;

	hrtimer_setup(&loop->timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
	thread = kthread_create(thread_main, loop, "hrpinn/%d", task_tgid_nr(current));
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	kthread_bind(thread, loop->config.cpu);
	ret = sched_setattr_nocheck(thread, &attr);
	if (ret) {
		kthread_stop(thread);
		return ret;
	}
	/* The thread may exit long before it is stopped. */
	loop->thread = get_task_struct(thread);
	wake_up_process(thread);
	return 0;
}

void hrpinn_loop_thread_stop(struct hrpinn_loop *loop, enum hrpinn_loop_end end)
{
	if (!loop->thread)
		return;
	WRITE_ONCE(loop->halt, end);
	/* A thread that is stopped before it first runs never calls its function. */
	if (kthread_stop(loop->thread) == -EINTR)
		end_loop(loop);
	put_task_struct(loop->thread);
	loop->thread = NULL;
}

/*
 * The fastest trial is the one that no interrupt disturbed. Half as much again
 * allows for caches that have gone cold between periods. The state may leave the
 * patches at any time, so the trials do without them.
 */
s64 hrpinn_loop_measure(const struct hrpinn_loop *loop, const struct hrpinn_loop_model *model)
{
	struct hrpinn_observer *observer = hrpinn_alloc(sizeof(*observer));
	struct hrpinn_section section;
	struct hrpinn_reading reading;
	u64 best_ns = U64_MAX;
	int trial;

	if (IS_ERR(observer))
		return PTR_ERR(observer);
	hrpinn_machine_use_patches(model->stepper.machine, false);
	for (trial = 0; trial < TRIALS; trial++) {
		hrpinn_period_init_observer(observer, &loop->config);
		observer->last.measured = true;
		reading = observer->last;

		hrpinn_section_begin(&section, false);
		hrpinn_observer_step(observer, model->stepper.program, model->stepper.machine,
				     &reading);
		hrpinn_section_end(&section, model->runner->program, 0);
		best_ns = min(best_ns, section.end_ns - section.start_ns);
		cond_resched();
	}
	hrpinn_machine_use_patches(model->stepper.machine, true);
	hrpinn_free(observer);
	return OVERHEAD_NS + best_ns + best_ns / 2;
}
