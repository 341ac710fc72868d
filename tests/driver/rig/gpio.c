// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/gpio/driver.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/module.h>

#include "rig.h"

static unsigned long levels, unmasked;
static unsigned int phase;
static int first_irq;

void rig_set_level(enum rig_line line, bool level, bool interrupt)
{
	unsigned int edge = level ? IRQ_TYPE_EDGE_RISING : IRQ_TYPE_EDGE_FALLING;

	if (test_bit(line, &levels) == level)
		return;
	assign_bit(line, &levels, level);
	if (interrupt && test_bit(line, &unmasked) && irq_get_trigger_type(first_irq + line) & edge)
		generic_handle_irq_safe(first_irq + line);
}

void rig_turn(bool forward, bool interrupt)
{
	phase += forward ? 1 : -1;
	rig_set_level(RIG_LINE_A, (phase + 1) & 2, interrupt);
	rig_set_level(RIG_LINE_B, phase & 2, interrupt);
}

static void mask(struct irq_data *data)
{
	clear_bit(data->irq - first_irq, &unmasked);
}

static void unmask(struct irq_data *data)
{
	set_bit(data->irq - first_irq, &unmasked);
}

static int set_type(struct irq_data *data, unsigned int type)
{
	return type & ~IRQ_TYPE_EDGE_BOTH ? -EINVAL : 0;
}

static const struct irq_chip irq_chip = {
	.name = RIG_NAME,
	.irq_mask = mask,
	.irq_unmask = unmask,
	.irq_set_type = set_type,
};

int rig_gpio_init(void)
{
	int line;

	first_irq = irq_alloc_descs(-1, 1, RIG_LINES, NUMA_NO_NODE);
	for (line = 0; first_irq >= 0 && line < RIG_LINES; line++) {
		irq_set_chip_and_handler(first_irq + line, &irq_chip, handle_simple_irq);
		irq_clear_status_flags(first_irq + line, IRQ_NOREQUEST);
	}
	return min(first_irq, 0);
}

void rig_gpio_exit(void)
{
	irq_free_descs(first_irq, RIG_LINES);
}

static int get(struct gpio_chip *chip, unsigned int line)
{
	might_sleep_if(chip->can_sleep);
	return READ_ONCE(rig_broken) ? -EIO : test_bit(line, &levels);
}

static void set(struct gpio_chip *chip, unsigned int line, int level)
{
	might_sleep_if(chip->can_sleep);
	if (line == RIG_LINE_ENABLE)
		rig_write(RIG_ENABLE, level);
}

static int direction_input(struct gpio_chip *chip, unsigned int line)
{
	return 0;
}

static int direction_output(struct gpio_chip *chip, unsigned int line, int level)
{
	set(chip, line, level);
	return 0;
}

static int to_irq(struct gpio_chip *chip, unsigned int line)
{
	return first_irq + line;
}

int rig_gpio_probe(struct device *dev)
{
	struct gpio_chip *chip = devm_kzalloc(dev, sizeof(*chip), GFP_KERNEL);

	if (!chip)
		return -ENOMEM;
	*chip = (struct gpio_chip){
		.label = RIG_NAME,
		.parent = dev,
		.owner = THIS_MODULE,
		.base = -1,
		.ngpio = RIG_LINES,
		.can_sleep = rig_sleeps,
		.get = get,
		.set = set,
		.direction_input = direction_input,
		.direction_output = direction_output,
		.to_irq = to_irq,
	};
	return devm_gpiochip_add_data(dev, chip, NULL);
}
