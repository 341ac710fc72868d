/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface by which a driver offers ports: sensors, actuators and triggers for loops.
 *
 * A port deals in integers, and hrpinn.ko does the scaling. Whatever a port allocates or
 * claims should be a managed resource of its device, port->dev, which is released once the
 * loop has ended and its actuators are safe.
 */
#ifndef HRPINN_PORT_H
#define HRPINN_PORT_H

#include <linux/device.h>
#include <linux/errno.h>
#include <linux/list.h>

#include "../uapi/hrpinn_port.h"

/**
 * struct hrpinn_port - one line of a ports file, as its kind sees it
 * @dev: the consumer, which all the ports of one loop share
 * @role: one that the kind has
 * @signal: the name of its signal, or "trigger"
 * @period_ns: of the loop
 * @safe: an actuator's safe value; known from start() on
 * @data: the kind's own. This and the following are for open() to set.
 * @low: the least value that an actuator takes; 0 unless set
 * @high: the greatest; 1 unless set
 * @unit: the value that stands for 1 in the natural unit; 1 unless set
 * @is_float: values are the bits of a float instead, and those three do not apply
 * @sleeps: read() or write() may sleep, so the loop runs in its thread. Otherwise they
 *	must be short, and fit for a hard interrupt and for a panic.
 */
struct hrpinn_port {
	struct device *dev;
	enum hrpinn_port_role role;
	const char *signal;
	u64 period_ns;
	s64 safe;

	void *data;
	s64 low;
	s64 high;
	u64 unit;
	bool is_float;
	bool sleeps;
};

/* From read(): the reading is still valid, but is the one that was given before. */
#define HRPINN_PORT_OLD 1

/**
 * struct hrpinn_port_kind - a kind of port
 * @name: as ports files spell it. The module alias "hrpinn-port-NAME" loads it on demand.
 * @owner: THIS_MODULE
 * @open: reads the settings, then finds and claims the hardware without changing it. May sleep.
 * @start: optional; called once all of the loop's ports are open. It sets a line's
 *	direction or takes an interrupt, and an output must come up at @port->safe. May sleep.
 * @read: for sensors: gives 0, HRPINN_PORT_OLD, -ESTALE if the sensor is silent, or another errno
 * @write: for actuators. A loop writes all of its own, in the order they were opened.
 * @triggers: the kind can call hrpinn_port_edge()
 * @node: private
 *
 * No two calls for one loop's ports run at once.
 */
struct hrpinn_port_kind {
	const char *name;
	struct module *owner;
	int (*open)(struct hrpinn_port *port);
	int (*start)(struct hrpinn_port *port);
	int (*read)(struct hrpinn_port *port, s64 *value);
	int (*write)(struct hrpinn_port *port, s64 value);
	bool triggers;
	struct list_head node;
};

/* Both may sleep. An open port pins @kind's owner; -EEXIST if the name is taken. */
int hrpinn_port_register(struct hrpinn_port_kind *kind);
void hrpinn_port_unregister(struct hrpinn_port_kind *kind);

/*
 * The rest is for open() and start(). A failure leaves a message for the user, so pass it on.
 *
 * This one leaves a message of the kind's own, and gives @error.
 */
__printf(3, 4) int hrpinn_port_refuse(struct hrpinn_port *port, int error, const char *format, ...);

/* The settings. One that is left out is refused if @otherwise is NULL or HRPINN_PORT_REQUIRED. */
#define HRPINN_PORT_REQUIRED (-1)
/* Gives an ERR_PTR(). */
const char *hrpinn_port_text(struct hrpinn_port *port, const char *key, const char *otherwise);
/* From 0 to @most, in decimal or after 0x; or a negative errno. */
s64 hrpinn_port_number(struct hrpinn_port *port, const char *key, s64 most, s64 otherwise);
/* Nanoseconds, from a whole number and ns, us, ms or s; or a negative errno. */
s64 hrpinn_port_time(struct hrpinn_port *port, const char *key, s64 otherwise);
/* The place among @choices, which end in NULL and start with the default; or a negative errno. */
int hrpinn_port_choice(struct hrpinn_port *port, const char *key, const char *const *choices);

/*
 * Makes the loop end, with its actuators safe, before the driver of @supplier or of its
 * nearest ancestor that has one is unbound.
 */
int hrpinn_port_depend(struct hrpinn_port *port, struct device *supplier);

/* For any other way of going away: returns once the loop has ended so. May sleep. */
void hrpinn_port_lose(struct hrpinn_port *port);

/* A trigger calls this from its hard interrupt. False once the loop has ended: mask it then. */
bool hrpinn_port_edge(struct hrpinn_port *port);

#endif /* HRPINN_PORT_H */
