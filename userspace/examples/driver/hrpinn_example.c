// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Steps a model from an interrupt thread, as a sensor's driver would on each
 * sample. A timer stands in for the sensor's interrupt line, and the parameter
 * "input" for its data register.
 *
 *	hrpinnctl load models/pendulum.plant
 *	insmod hrpinn_example.ko name=pendulum input=1
 *	cat /sys/module/hrpinn_example/parameters/state
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/module.h>

#include "compat.h"
#include "driver.h"

static char *name = "plant";
module_param(name, charp, 0444);
MODULE_PARM_DESC(name, "The loaded model, of one input");

static short input;
module_param(input, short, 0644);
MODULE_PARM_DESC(input, "What the sensor reads");

static unsigned long steps = ULONG_MAX;
module_param(steps, ulong, 0444);
MODULE_PARM_DESC(steps, "Steps left to take");

static u64 state[HRPINN_MAX_STATES];
static unsigned int states;
module_param_array(state, ullong, &states, 0444);
MODULE_PARM_DESC(state, "The states, as the bits of doubles");

static struct hrpinn_model *model;
static struct hrtimer timer;
static u64 period_ns;
static int irq;

/* Exact, and needs no floating-point unit. */
static u32 float_bits(s16 value)
{
	u32 magnitude = abs(value);
	int exponent = fls(magnitude) - 1;

	if (!value)
		return 0;
	return (value < 0 ? BIT(31) : 0) | (127 + exponent) << 23 |
	       (magnitude << (23 - exponent) & GENMASK(22, 0));
}

static irqreturn_t sample_ready(int irq, void *data)
{
	u32 sample = float_bits(READ_ONCE(input));
	int ret;

	if (!steps)
		return IRQ_HANDLED;
	ret = hrpinn_model_step(model, (double *)state, (float *)&sample, NULL);
	if (ret)
		pr_info("stopped by %pe\n", ERR_PTR(ret));
	WRITE_ONCE(steps, ret ? 0 : steps - 1);
	return IRQ_HANDLED;
}

static enum hrtimer_restart raise_interrupt(struct hrtimer *timer)
{
	generic_handle_irq(irq);
	hrtimer_forward_now(timer, period_ns);
	return READ_ONCE(steps) ? HRTIMER_RESTART : HRTIMER_NORESTART;
}

static int sensor_start(void)
{
	int ret;

	/* Without an owner: requesting a line pins the module that owns it. */
	irq = __irq_alloc_descs(-1, 1, 1, NUMA_NO_NODE, NULL, NULL);
	if (irq < 0)
		return irq;
	irq_set_chip_and_handler(irq, &dummy_irq_chip, handle_simple_irq);
	irq_clear_status_flags(irq, IRQ_NOREQUEST);
	ret = request_threaded_irq(irq, NULL, sample_ready, IRQF_ONESHOT, KBUILD_MODNAME, NULL);
	if (ret) {
		irq_free_desc(irq);
		return ret;
	}

	hrtimer_setup(&timer, raise_interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	hrtimer_start(&timer, period_ns, HRTIMER_MODE_REL_HARD);
	return 0;
}

static int __init example_init(void)
{
	const struct hrpinn_header *header;
	int ret = -EINVAL;

	model = hrpinn_model_get(name);
	if (IS_ERR(model))
		return PTR_ERR(model);

	header = hrpinn_model_header(model);
	states = header->states;
	period_ns = header->step_ns;
	if (header->inputs == 1 && period_ns >= 100 * NSEC_PER_USEC)
		ret = sensor_start();
	else
		pr_info("expected a model of one input and a step of 100 us or more\n");
	if (ret)
		hrpinn_model_put(model);
	return ret;
}
module_init(example_init);

static void __exit example_exit(void)
{
	hrtimer_cancel(&timer);
	free_irq(irq, NULL);
	irq_free_desc(irq);
	hrpinn_model_put(model);
}
module_exit(example_exit);

MODULE_DESCRIPTION("Steps an hrpinn model from an interrupt thread");
MODULE_LICENSE("Dual MIT/GPL");
