// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The timer whose hard interrupt serves the periods. */
#include "../compat.h"
#include "../pace.h"
#include "throttle.h"

static u64 due_ns(const struct hrpinn_loop *loop)
{
	u64 deadline_ns = loop->period.deadline_ns;

	return deadline_ns - min(deadline_ns, loop->options.early_ns);
}

/*
 * One interrupt catches up as many periods as fit in section_us. The rest wait until the
 * timer core has had time to return, or it would take them for a hang.
 */
static noinline enum hrtimer_restart catch_up(struct hrpinn_loop *loop, u64 now_ns)
{
	u64 until_ns = loop->period.wake_ns + hrpinn_section_limit_ns();
	u64 gap_ns = 2 * hrpinn_overhead_ns[HRPINN_CONTEXT_INTERRUPT];

	while (now_ns >= due_ns(loop) && now_ns >= hrpinn_throttle_until(true) &&
	       now_ns + READ_ONCE(loop->masked_ns) <= until_ns) {
		now_ns = hrpinn_serve_in_interrupt(loop);
		if (!now_ns)
			return HRTIMER_NORESTART;
	}
	hrtimer_set_expires(&loop->timer,
			    max3(due_ns(loop), hrpinn_throttle_until(true), now_ns + gap_ns));
	return HRTIMER_RESTART;
}

static enum hrtimer_restart expire(struct hrtimer *timer)
{
	struct hrpinn_loop *loop = container_of(timer, struct hrpinn_loop, timer);
	u64 now_ns = hrpinn_serve_in_interrupt(loop);

	if (!now_ns)
		return HRTIMER_NORESTART;
	if (unlikely(now_ns >= due_ns(loop)))
		return catch_up(loop, now_ns);
	hrtimer_set_expires(timer, max(due_ns(loop), hrpinn_throttle_until(false)));
	return HRTIMER_RESTART;
}

void hrpinn_interrupt_start(struct hrpinn_loop *loop)
{
	hrtimer_setup(&loop->timer, expire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
	if (!hrpinn_loop_is_triggered(loop))
		hrtimer_start(&loop->timer, due_ns(loop), HRTIMER_MODE_ABS_PINNED_HARD);
}

void hrpinn_interrupt_stop(struct hrpinn_loop *loop)
{
	hrtimer_cancel(&loop->timer);
	WRITE_ONCE(loop->in_interrupt, false);
	hrpinn_trigger_flush(loop);
	/* A swap may be waiting for this. */
	wake_up_interruptible_all(&loop->wait);
}
