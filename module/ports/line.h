/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Claims GPIO lines for the kinds of port that use them. */
#ifndef HRPINN_LINE_H
#define HRPINN_LINE_H

#include <linux/gpio/consumer.h>
#include <linux/interrupt.h>

#include "../port.h"

/* The line that the settings "chip" and @key name, as it is; or an ERR_PTR(). */
struct gpio_desc *hrpinn_line_claim(struct hrpinn_port *port, const char *key);
/* Refuses a line that a hard interrupt could not watch. */
int hrpinn_line_check_edges(struct hrpinn_port *port, struct gpio_desc *line);
/* Makes it an input, and calls @handler in the hard interrupt of its @edges, IRQF_TRIGGER_*. */
int hrpinn_line_watch(struct hrpinn_port *port, struct gpio_desc *line, unsigned long edges,
		      irq_handler_t handler, void *data);

#endif /* HRPINN_LINE_H */
