// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A loop's thread, from its start to the loop's end. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kthread.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/sched/task.h>
#include <uapi/linux/sched/types.h>

#include "../section.h"
#include "throttle.h"

/*
 * The timer sets itself for the next period, so that the hardware is programmed
 * once a period and the thread only has to call schedule(). It does so only while
 * the thread keeps up: a starved thread must not cost an interrupt every period.
 */
static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct hrpinn_loop *loop = container_of(timer, struct hrpinn_loop, sleep.timer);
	struct hrpinn_loop_sleep *sleep = &loop->sleep;
	u64 due_ns = READ_ONCE(sleep->armed_ns), next_ns = due_ns + loop->config.period_ns;

	if (READ_ONCE(sleep->wanted_ns) != due_ns) {
		WRITE_ONCE(sleep->armed_ns, 0);
		return HRTIMER_NORESTART;
	}
	WRITE_ONCE(sleep->fired_ns, due_ns);
	WRITE_ONCE(sleep->armed_ns, next_ns);
	hrtimer_set_expires(timer, next_ns);
	wake_up_process(loop->thread);
	return HRTIMER_RESTART;
}

/* Sleeps until @condition holds or the thread is to stop, and gives the former. */
#define sleep_for(condition)                                   \
	({                                                     \
		bool met;                                      \
                                                               \
		for (;;) {                                     \
			set_current_state(TASK_INTERRUPTIBLE); \
			met = (condition);                     \
			if (met || kthread_should_stop())      \
				break;                         \
			schedule();                            \
		}                                              \
		__set_current_state(TASK_RUNNING);             \
		met;                                           \
	})

/* The timer is pinned to the thread's CPU, so tick() comes between two of these statements. */
static bool sleep_until(struct hrpinn_loop_sleep *sleep, u64 until_ns)
{
	WRITE_ONCE(sleep->wanted_ns, until_ns);
	if (READ_ONCE(sleep->armed_ns) != until_ns && READ_ONCE(sleep->fired_ns) != until_ns) {
		hrtimer_cancel(&sleep->timer);
		WRITE_ONCE(sleep->armed_ns, until_ns);
		hrtimer_start(&sleep->timer, until_ns, HRTIMER_MODE_ABS_PINNED_HARD);
	}
	return sleep_for(READ_ONCE(sleep->fired_ns) == until_ns);
}

static void wake_readers(struct hrpinn_loop *loop)
{
	if (wq_has_sleeper(&loop->wait))
		wake_up_interruptible_all(&loop->wait);
}

/* The last period ended at @now_ns. Returns false if the thread is to stop. */
static bool await_period(struct hrpinn_loop *loop, u64 now_ns)
{
	u64 deadline_ns = loop->period.deadline_ns;
	u64 due_ns = deadline_ns - min(deadline_ns, loop->options.early_ns);
	u64 until_ns = hrpinn_throttle_until(now_ns >= due_ns);

	if (!hrpinn_loop_is_triggered(loop))
		until_ns = max(until_ns, due_ns);
	if (now_ns >= until_ns)
		cond_resched();
	else if (!sleep_until(&loop->sleep, until_ns))
		return false;
	return !hrpinn_loop_is_triggered(loop) ||
	       sleep_for(READ_ONCE(loop->halt) || hrpinn_trigger_take(loop));
}

static void serve_periods(struct hrpinn_loop *loop)
{
	u64 now_ns = ktime_get_ns();

	while (now_ns && !kthread_should_stop() && await_period(loop, now_ns)) {
		now_ns = hrpinn_serve_in_thread(loop);
		wake_readers(loop);
	}
}

static bool is_recalled(const struct hrpinn_loop *loop)
{
	return READ_ONCE(loop->period.end) || READ_ONCE(loop->context) != HRPINN_CONTEXT_INTERRUPT;
}

static void lend_periods(struct hrpinn_loop *loop)
{
	u64 steps = 0;

	hrpinn_interrupt_start(loop);
	while (sleep_for(is_recalled(loop) || READ_ONCE(loop->period.steps) != steps) &&
	       !is_recalled(loop) && !kthread_should_stop()) {
		steps = READ_ONCE(loop->period.steps);
		wake_readers(loop);
	}
	hrpinn_interrupt_stop(loop);
}

static void make_safe(struct hrpinn_loop *loop)
{
	struct hrpinn_loop_shared *shared = loop->period.shared;
	struct hrpinn_ports *ports = loop->ports;
	u32 unsafe = hrpinn_ports_make_safe(ports, false);

	if (unsafe)
		pr_err_ratelimited("the actuator of %s refused its safe value\n",
				   ports->binding[unsafe - 1].name);
	WRITE_ONCE(shared->unsafe_port, unsafe);
	WRITE_ONCE(shared->end_port, ports->culprit);
	if (!ports->culprit && loop->period.end == READ_ONCE(loop->halt))
		WRITE_ONCE(shared->end_port, READ_ONCE(loop->halt_port));
}

static void end_loop(struct hrpinn_loop *loop)
{
	struct hrpinn_period *period = &loop->period;

	hrtimer_cancel(&loop->sleep.timer);
	hrpinn_trigger_stop(loop);
	period->end = period->end ?: READ_ONCE(loop->halt);
	if (loop->ports)
		make_safe(loop);
	if (hrpinn_period_errno(period->end))
		hrpinn_note_fault(hrpinn_loop_program(loop), hrpinn_period_errno(period->end),
				  period->steps);
	/* Before the mapping says so: whoever reads it there can count on a free CPU. */
	smp_store_release(&loop->ended, true);
	hrpinn_period_end(period, period->end);
	wake_up_interruptible_all(&loop->wait);
}

static int thread_main(void *data)
{
	struct hrpinn_loop *loop = data;

	/* Pairs with hrpinn_loop_start(). */
	if (sleep_for(smp_load_acquire(&loop->started))) {
		if (hrpinn_loop_is_triggered(loop))
			hrpinn_trigger_listen(loop);
		if (loop->in_interrupt)
			lend_periods(loop);
		if (!loop->period.end)
			serve_periods(loop);
	}
	end_loop(loop);
	return 0;
}

int hrpinn_thread_create(struct hrpinn_loop *loop)
{
	const struct sched_attr attr = {
		.size = sizeof(attr),
		.sched_policy = SCHED_FIFO,
		.sched_priority = loop->config.priority,
	};
	struct task_struct *thread;
	int ret;

	hrtimer_setup(&loop->sleep.timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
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

void hrpinn_thread_stop(struct hrpinn_loop *loop)
{
	if (!loop->thread)
		return;
	/* A thread that is stopped before it first runs never calls its function. */
	if (kthread_stop(loop->thread) == -EINTR)
		end_loop(loop);
	put_task_struct(loop->thread);
	loop->thread = NULL;
}
