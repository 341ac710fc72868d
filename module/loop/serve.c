// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One period, in the interrupt or in the thread: read the sensors, compute the outputs, write
 * the actuators, and only then advance the state.
 */
#include <linux/sched/signal.h>

#include "../section.h"
#include "throttle.h"

/* The owner's files are closed only after its memory is freed, which can take many periods. */
static __always_inline enum hrpinn_loop_end reason_to_end(const struct hrpinn_loop *loop)
{
	unsigned int cpu = loop->config.cpu;

	if (unlikely(READ_ONCE(loop->creator->signal->flags) & HRPINN_GROUP_DYING))
		return HRPINN_END_STOPPED;
	/* Unplugging marks the CPU and moves its threads away well before it tells anybody. */
	if (unlikely(raw_smp_processor_id() != cpu || !cpu_active(cpu)))
		return HRPINN_END_CPU_OFFLINE;
	return READ_ONCE(loop->halt);
}

static u64 spin_until(u64 until_ns, u64 now_ns)
{
	while (now_ns < until_ns)
		now_ns = ktime_get_ns();
	return now_ns;
}

/* An early timer waits here too, so that the sensors are read at an even pace, and late. */
static __always_inline bool begin(struct hrpinn_loop *loop, u64 now_ns)
{
	struct hrpinn_period *period = &loop->period;

	period->end = period->end ?: reason_to_end(loop);
	if (period->end)
		return false;
	if (loop->options.early_ns)
		now_ns = spin_until(period->deadline_ns - loop->respond_ns, now_ns);
	return hrpinn_period_begin(period, now_ns);
}

/* In a section. Gives whether there are commands to write. */
static __always_inline bool respond(struct hrpinn_period *period, struct hrpinn_ports *ports)
{
	const struct hrpinn_observer *observer = &period->observer;

	hrpinn_period_load(period);
	period->end = hrpinn_ports_sense(ports, &period->reading, &period->flags);
	hrpinn_period_respond(period);
	if (period->end || !period->writes || hrpinn_period_is_alarmed(period))
		return false;
	period->end = hrpinn_ports_command(ports, observer->values + observer->columns);
	return !period->end;
}

static __always_inline void actuate(struct hrpinn_loop *loop)
{
	struct hrpinn_period *period = &loop->period;

	if (loop->options.early_ns) {
		u64 ready_ns = ktime_get_ns(), took_ns = ready_ns - period->wake_ns;

		/* The next period may take half as long again. */
		loop->respond_ns = min(took_ns + took_ns / 2, loop->options.early_ns);
		spin_until(period->deadline_ns, ready_ns);
	}
	period->end = hrpinn_ports_write(loop->ports);
	period->write_ns = min_t(u64, ktime_get_ns() - period->deadline_ns, U32_MAX);
}

/* All of a period's work, in a section that began at @now_ns. Gives the steps taken. */
static __always_inline u32 work(struct hrpinn_loop *loop, u64 now_ns)
{
	struct hrpinn_period *period = &loop->period;

	if (!begin(loop, now_ns))
		return 0;
	if (loop->ports) {
		hrpinn_ports_read(loop->ports);
		if (respond(period, loop->ports))
			actuate(loop);
		hrpinn_period_predict(period);
	} else {
		hrpinn_period_step(period);
	}
	return !period->end;
}

static __always_inline bool finish(struct hrpinn_loop *loop, u64 now_ns)
{
	struct hrpinn_period *period = &loop->period;
	bool stepped = !period->end, more = hrpinn_period_finish(period, now_ns);

	if (period->misses) {
		hrpinn_count(hrpinn_loop_program(loop), HRPINN_EVENT_DEADLINE_MISSES,
			     period->misses);
		period->misses = 0;
	}
	if (stepped && period->flags & HRPINN_ROW_OUT_OF_RANGE)
		hrpinn_count(hrpinn_loop_program(loop), HRPINN_EVENT_OUT_OF_RANGE, 1);
	return more;
}

/* Without ports, the section's stamps are the only readings of the clock, which may be slow. */
u64 hrpinn_serve_in_interrupt(struct hrpinn_loop *loop)
{
	struct hrpinn_section section;
	u32 steps;

	hrpinn_section_begin_nested(&section, &loop->saved, true);
	steps = work(loop, section.start_ns);
	hrpinn_section_end_nested(&section, &loop->saved, hrpinn_loop_program(loop), steps);
	hrpinn_throttle_charge(section.start_ns, section.end_ns, HRPINN_CONTEXT_INTERRUPT);
	if (unlikely(!finish(loop, section.end_ns))) {
		/* The thread does it again, and reports on it, once it gets to run. */
		if (loop->ports)
			hrpinn_ports_make_safe(loop->ports, false);
		wake_up_process(loop->thread);
		return 0;
	}
	if (!wq_has_sleeper(&loop->wait))
		return section.end_ns;
	/* On PREEMPT_RT a wait queue's lock may sleep, so there the thread wakes the readers. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		wake_up_process(loop->thread);
	else
		wake_up_interruptible_all(&loop->wait);
	return section.end_ns;
}

static u64 end_section(struct hrpinn_loop *loop, struct hrpinn_section *section, u32 steps)
{
	hrpinn_section_end(section, hrpinn_loop_program(loop), steps);
	hrpinn_throttle_charge(section->start_ns, section->end_ns, HRPINN_CONTEXT_THREAD);
	return section->end_ns;
}

/* For ports that may sleep: a section before the actuators are written, and one after. */
static u64 work_in_parts(struct hrpinn_loop *loop)
{
	struct hrpinn_period *period = &loop->period;
	struct hrpinn_section section;

	if (!begin(loop, ktime_get_ns()))
		return 0;
	hrpinn_ports_read(loop->ports);
	hrpinn_section_begin(&section, false);
	if (respond(period, loop->ports)) {
		end_section(loop, &section, 0);
		actuate(loop);
		hrpinn_section_begin(&section, false);
	}
	hrpinn_period_predict(period);
	return end_section(loop, &section, !period->end);
}

u64 hrpinn_serve_in_thread(struct hrpinn_loop *loop)
{
	struct hrpinn_section section;
	u64 now_ns;

	/* On PREEMPT_RT, any driver's spinlock may sleep. */
	if (loop->ports && (loop->ports->sleeps || IS_ENABLED(CONFIG_PREEMPT_RT))) {
		now_ns = work_in_parts(loop);
	} else {
		hrpinn_section_begin(&section, false);
		now_ns = end_section(loop, &section, work(loop, section.start_ns));
	}
	return finish(loop, now_ns) ? now_ns : 0;
}
