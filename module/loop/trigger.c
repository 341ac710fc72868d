// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Periods that an edge starts, such as that of a converter's data-ready line. */
#include <linux/sched.h>

#include "../compat.h"
#include "throttle.h"

/* The first edge may be this much later than the others. */
#define PATIENCE_NS NSEC_PER_SEC
/* Interrupts that were held up come in a burst, which is not yet a wrong rate. */
#define BURST_PERIODS 16

static void end_by_trigger(struct hrpinn_loop *loop, enum hrpinn_loop_end end)
{
	hrpinn_loop_ask_to_end(loop, end, hrpinn_port_place(loop->ports->trigger));
}

bool hrpinn_trigger_take(struct hrpinn_loop *loop)
{
	struct hrpinn_loop_trigger *trigger = &loop->trigger;
	/* Pairs with hrpinn_trigger_edge(). */
	u64 count = smp_load_acquire(&trigger->edges) - trigger->taken;
	u64 edge_ns = READ_ONCE(trigger->edge_ns);

	if (!count)
		return false;
	trigger->taken += count;
	hrpinn_period_trigger(&loop->period, edge_ns, count - 1);
	return true;
}

/* On the loop's CPU, with interrupts off. An edge that the CPU cannot afford counts as missed. */
static void answer(void *data)
{
	struct hrpinn_loop *loop = data;

	if (!READ_ONCE(loop->trigger.listening))
		return;
	if (!READ_ONCE(loop->in_interrupt)) {
		wake_up_process(loop->thread);
		return;
	}
	if (loop->period.end)
		return;
	if (READ_ONCE(loop->halt) ||
	    (READ_ONCE(loop->trigger.edge_ns) >= hrpinn_throttle_until(false) &&
	     hrpinn_trigger_take(loop)))
		hrpinn_serve_in_interrupt(loop);
}

/* Each edge is one step of the model, so a trigger that is too fast would falsify its time. */
static bool is_too_fast(struct hrpinn_loop *loop, u64 now_ns)
{
	struct hrpinn_loop_trigger *trigger = &loop->trigger;
	u64 period_ns = loop->config.period_ns;

	trigger->earned_ns = max(trigger->earned_ns, now_ns) + period_ns * 4 / 5;
	return trigger->earned_ns > now_ns + BURST_PERIODS * period_ns;
}

bool hrpinn_trigger_edge(void *data)
{
	struct hrpinn_loop *loop = data;
	struct hrpinn_loop_trigger *trigger = &loop->trigger;
	u64 now_ns = ktime_get_ns();

	/* Pairs with hrpinn_trigger_listen(). */
	if (!smp_load_acquire(&trigger->listening) || now_ns < trigger->start_ns)
		return !hrpinn_loop_ended(loop);
	if (is_too_fast(loop, now_ns))
		end_by_trigger(loop, HRPINN_END_TRIGGER);
	WRITE_ONCE(trigger->edge_ns, now_ns);
	/* Pairs with hrpinn_trigger_take(). */
	smp_store_release(&trigger->edges, trigger->edges + 1);

	/* A line behind a chained interrupt cannot be steered to a CPU. */
	if (smp_processor_id() == loop->config.cpu)
		answer(loop);
	else
		smp_call_function_single_async(loop->config.cpu, &trigger->call);
	return !READ_ONCE(loop->halt);
}

/* It follows the edges at a distance, so that they need not set a timer each. */
static enum hrtimer_restart watch(struct hrtimer *timer)
{
	struct hrpinn_loop *loop = container_of(timer, struct hrpinn_loop, trigger.watchdog);
	u64 edge_ns = READ_ONCE(loop->trigger.edge_ns), now_ns = ktime_get_ns();

	if (edge_ns + loop->options.trigger_ns > now_ns) {
		hrtimer_set_expires(timer, min(edge_ns, now_ns) + loop->options.trigger_ns);
		return HRTIMER_RESTART;
	}
	end_by_trigger(loop, HRPINN_END_STALE);
	answer(loop);
	return HRTIMER_NORESTART;
}

void hrpinn_trigger_init(struct hrpinn_loop *loop)
{
	hrtimer_setup(&loop->trigger.watchdog, watch, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_PINNED_HARD);
	INIT_CSD(&loop->trigger.call, answer, loop);
}

void hrpinn_trigger_listen(struct hrpinn_loop *loop)
{
	struct hrpinn_loop_trigger *trigger = &loop->trigger;

	trigger->start_ns = loop->period.deadline_ns;
	/* Until there is a last edge, the latest time for the first stands in for it. */
	trigger->edge_ns = max(trigger->start_ns, ktime_get_ns()) + PATIENCE_NS;
	/* Pairs with hrpinn_trigger_edge(). */
	smp_store_release(&trigger->listening, true);
	hrtimer_start(&trigger->watchdog, trigger->start_ns + loop->options.trigger_ns,
		      HRTIMER_MODE_ABS_PINNED_HARD);
}

static void do_nothing(void *unused)
{
}

/* A CPU that is offline has done all that it was asked to. */
void hrpinn_trigger_flush(struct hrpinn_loop *loop)
{
	if (READ_ONCE(loop->trigger.start_ns))
		smp_call_function_single(loop->config.cpu, do_nothing, NULL, true);
}

void hrpinn_trigger_stop(struct hrpinn_loop *loop)
{
	WRITE_ONCE(loop->trigger.listening, false);
	hrtimer_cancel(&loop->trigger.watchdog);
	hrpinn_trigger_flush(loop);
}
