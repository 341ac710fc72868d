// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A GPIO line as an input, an output or a trigger. Its natural unit is the level, 0 or 1. */
#include "../compat.h"
#include "line.h"
#include "ports.h"

static int edges_of(struct hrpinn_port *port)
{
	static const char *const names[] = { "rising", "falling", "both", NULL };
	static const int edges[] = { IRQF_TRIGGER_RISING, IRQF_TRIGGER_FALLING,
				     IRQF_TRIGGER_RISING | IRQF_TRIGGER_FALLING };
	int choice = hrpinn_port_choice(port, "edge", names);

	return choice < 0 ? choice : edges[choice];
}

static int gpio_open(struct hrpinn_port *port)
{
	struct gpio_desc *line = hrpinn_line_claim(port, "line");

	if (IS_ERR(line))
		return PTR_ERR(line);
	port->data = line;
	port->sleeps = gpiod_cansleep(line);
	if (port->role != HRPINN_PORT_TRIGGER)
		return 0;
	return edges_of(port) < 0 ? -EINVAL : hrpinn_line_check_edges(port, line);
}

static irqreturn_t on_edge(int irq, void *port)
{
	if (!hrpinn_port_edge(port))
		disable_irq_nosync(irq);
	return IRQ_HANDLED;
}

static int gpio_start(struct hrpinn_port *port)
{
	if (port->role == HRPINN_PORT_TRIGGER)
		return hrpinn_line_watch(port, port->data, edges_of(port), on_edge, port);
	if (port->role == HRPINN_PORT_OUTPUT)
		return gpiod_direction_output(port->data, port->safe);
	return gpiod_direction_input(port->data);
}

static int gpio_read(struct hrpinn_port *port, s64 *value)
{
	int level = port->sleeps ? gpiod_get_raw_value_cansleep(port->data) :
				   gpiod_get_raw_value(port->data);

	*value = level;
	return min(level, 0);
}

static int gpio_write(struct hrpinn_port *port, s64 value)
{
	if (port->sleeps)
		return hrpinn_gpio_status(gpiod_set_raw_value_cansleep(port->data, value));
	return hrpinn_gpio_status(gpiod_set_raw_value(port->data, value));
}

struct hrpinn_port_kind hrpinn_gpio_kind = {
	.name = "gpio",
	.open = gpio_open,
	.start = gpio_start,
	.read = gpio_read,
	.write = gpio_write,
	.triggers = true,
};
