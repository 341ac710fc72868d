// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Steps the model "driven" from each context, and shows the results as parameters. */
#include <linux/completion.h>
#include <linux/module.h>

#include "compat.h"
#include "driver.h"

#define RESULT(name)     \
	static int name; \
	module_param(name, int, 0444)

RESULT(task);
RESULT(preemption_off);
RESULT(interrupts_off);
RESULT(hard_interrupt);
RESULT(soft_interrupt);
RESULT(nan_input);

/* The bits of a double and of a float. */
static u64 state;
module_param(state, ullong, 0444);
static u32 output;
module_param(output, uint, 0444);

#define FLOAT_ONE 0x3f800000
#define FLOAT_NAN 0x7fc00000

static struct hrpinn_model *model;
static DECLARE_COMPLETION(fired);
static struct hrtimer timer;
static int timer_result;

static int step(u32 input)
{
	return hrpinn_model_step(model, (double *)&state, (float *)&input, (float *)&output);
}

static enum hrtimer_restart fire(struct hrtimer *timer)
{
	timer_result = step(FLOAT_ONE);
	complete(&fired);
	return HRTIMER_NORESTART;
}

static int step_from_timer(enum hrtimer_mode mode)
{
	hrtimer_setup(&timer, fire, CLOCK_MONOTONIC, mode);
	hrtimer_start(&timer, NSEC_PER_MSEC, mode);
	wait_for_completion(&fired);
	hrtimer_cancel(&timer);
	return timer_result;
}

static int __init contexts_init(void)
{
	model = hrpinn_model_get("driven");
	if (IS_ERR(model))
		return PTR_ERR(model);

	task = step(FLOAT_ONE);
	preempt_disable();
	preemption_off = step(FLOAT_ONE);
	preempt_enable();
	local_irq_disable();
	interrupts_off = step(FLOAT_ONE);
	local_irq_enable();
	hard_interrupt = step_from_timer(HRTIMER_MODE_REL_HARD);
	soft_interrupt = step_from_timer(HRTIMER_MODE_REL_SOFT);
	nan_input = step(FLOAT_NAN);
	return 0;
}
module_init(contexts_init);

static void __exit contexts_exit(void)
{
	hrpinn_model_put(model);
}
module_exit(contexts_exit);

MODULE_DESCRIPTION("Tries hrpinn's interface for drivers from every context");
MODULE_LICENSE("Dual MIT/GPL");
