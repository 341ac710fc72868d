// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/gpio/driver.h>
#include <linux/gpio/machine.h>
#include <linux/slab.h>

#include "../../uapi/hrpinn.h"
#include "../compat.h"
#include "line.h"

/* A chip's number depends on the order of probing, so only its label will do for an actuator. */
struct search {
	const char *label;
	struct device *parent;
	int found;
	u16 lines;
	int length;
	char labels[HRPINN_CAUSE_SIZE];
};

static int note_chip(struct gpio_chip *chip, HRPINN_GPIO_MATCH_DATA data)
{
	struct search *search = (struct search *)data;

	if (!chip->label)
		return 0;
	search->length += scnprintf(search->labels + search->length,
				    sizeof(search->labels) - search->length, " %s", chip->label);
	if (!strcmp(chip->label, search->label) && !search->found++) {
		search->parent = get_device(chip->parent);
		search->lines = chip->ngpio;
	}
	return 0;
}

/* Gives its number of lines, or a negative errno. */
static int find_chip(struct hrpinn_port *port, const char *label)
{
	struct search search = { .label = label };
	int ret;

	hrpinn_gpio_for_each_chip(&search, note_chip);
	if (search.found == 1)
		ret = hrpinn_port_depend(port, search.parent) ?: search.lines;
	else if (search.found)
		ret = hrpinn_port_refuse(port, -EINVAL, "several GPIO chips are labelled %s",
					 label);
	else
		ret = hrpinn_port_refuse(port, -ENODEV, "no GPIO chip is labelled %s; there are:%s",
					 label, search.length ? search.labels : " none");
	put_device(search.parent);
	return ret;
}

/* Without a firmware node, a consumer names its line in a table, for as long as it takes. */
static struct gpio_desc *request_line(struct hrpinn_port *port, const char *label, u16 offset,
				      unsigned long flags)
{
	struct gpiod_lookup_table *table = kzalloc(struct_size(table, table, 2), GFP_KERNEL);
	struct gpio_desc *line;

	if (!table)
		return ERR_PTR(-ENOMEM);
	table->dev_id = dev_name(port->dev);
	table->table[0].key = label;
	table->table[0].chip_hwnum = offset;
	table->table[0].flags = flags;
	gpiod_add_lookup_table(table);
	line = devm_gpiod_get(port->dev, NULL, GPIOD_ASIS);
	gpiod_remove_lookup_table(table);
	kfree(table);
	return line;
}

struct gpio_desc *hrpinn_line_claim(struct hrpinn_port *port, const char *key)
{
	static const char *const pulls[] = { "keep", "up", "down", NULL };
	static const unsigned long pull_flags[] = { 0, GPIO_PULL_UP, GPIO_PULL_DOWN };
	const char *label = hrpinn_port_text(port, "chip", NULL);
	int pull = port->role == HRPINN_PORT_OUTPUT ? 0 : hrpinn_port_choice(port, "pull", pulls);
	struct gpio_desc *line;
	int lines, offset;

	if (IS_ERR(label) || pull < 0)
		return ERR_PTR(-EINVAL);
	lines = find_chip(port, label);
	offset = lines < 0 ? lines : hrpinn_port_number(port, key, lines - 1, HRPINN_PORT_REQUIRED);
	if (offset < 0)
		return ERR_PTR(offset);
	line = request_line(port, label, offset, pull_flags[pull]);
	if (PTR_ERR(line) == -EBUSY)
		hrpinn_port_refuse(port, -EBUSY, "line %d of %s is in use", offset, label);
	return PTR_ERR(line) == -EPROBE_DEFER ? ERR_PTR(-ENODEV) : line;
}

int hrpinn_line_check_edges(struct hrpinn_port *port, struct gpio_desc *line)
{
	if (gpiod_cansleep(line) || gpiod_to_irq(line) <= 0)
		return hrpinn_port_refuse(port, -EOPNOTSUPP,
					  "the chip is behind a bus, or the line has no interrupt");
	return 0;
}

int hrpinn_line_watch(struct hrpinn_port *port, struct gpio_desc *line, unsigned long edges,
		      irq_handler_t handler, void *data)
{
	return gpiod_direction_input(line) ?:
					     devm_request_irq(port->dev, gpiod_to_irq(line), handler,
							      edges | IRQF_NO_THREAD, port->signal, data);
}
