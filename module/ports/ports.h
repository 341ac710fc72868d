/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The ports of one loop. A period goes
 *
 *	hrpinn_ports_read()	hardware to integers
 *	hrpinn_ports_sense()	integers to signals, in a section
 *	hrpinn_ports_command()	signals to integers, in a section
 *	hrpinn_ports_write()	integers to hardware
 */
#ifndef HRPINN_PORTS_H
#define HRPINN_PORTS_H

#include "../engine/observer.h"
#include "../port.h"

/**
 * struct hrpinn_binding - a port and its signal
 * @port: what the kind sees
 * @kind: once it is open
 * @value: last read, or to be written
 * @status: of the last read
 * @failures: bad readings in a row
 * @slot: its place in a reading, or among the outputs
 * @optional: the program takes NaN for a reading that is not new
 * @gain: the signal for a value of 1; for an actuator, the inverse
 * @held: a sensor's last good reading
 * @ports: that it is one of
 * @supplier: the device whose driver it needs, if it has named one
 * @settings_read: a bit for each of @spec's that the kind has asked for
 * @name: of its signal
 * @spec: what the user asked for
 */
struct hrpinn_binding {
	struct hrpinn_port port;
	struct hrpinn_port_kind *kind;
	s64 value;
	int status;
	u32 failures;
	u32 slot;
	bool optional;
	double gain;
	double held;
	struct hrpinn_ports *ports;
	struct device *supplier;
	unsigned long settings_read;
	char name[HRPINN_SIGNAL_NAME_SIZE];
	struct hrpinn_port_spec spec;
};

#define hrpinn_binding_of(pointer) container_of(pointer, struct hrpinn_binding, port)

/* How ports reach their loop, which gets @context. */
struct hrpinn_port_calls {
	void (*lose)(void *context, u32 port);
	bool (*edge)(void *context);
};

/**
 * struct hrpinn_ports - the ports of one loop
 * @sensors: ends in NULL
 * @actuators: likewise
 * @trigger: or NULL
 * @sleeps: some port does
 * @live: the actuators may be written
 * @sensor_count: of @sensors
 * @measurements: how many of those give one
 * @culprit: the port that was refused or has failed, counted from 1; or 0
 * @busy_ns: what reading and writing the ports that never sleep was measured to take
 * @calls: to the loop
 * @context: for them
 * @device: the consumer, which exists while the ports are open
 * @opener: the task that is opening them
 * @error: its result
 * @cause: why they were refused
 * @count: of @binding
 * @binding: in the user's order
 */
struct hrpinn_ports {
	struct hrpinn_binding *sensors[HRPINN_MAX_PORTS + 1];
	struct hrpinn_binding *actuators[HRPINN_MAX_PORTS + 1];
	struct hrpinn_binding *trigger;
	bool sleeps;
	bool live;
	u32 sensor_count;
	u32 measurements;
	u32 culprit;
	u64 busy_ns;
	const struct hrpinn_port_calls *calls;
	void *context;
	struct platform_device *device;
	struct task_struct *opener;
	int error;
	char cause[HRPINN_CAUSE_SIZE];
	u32 count;
	struct hrpinn_binding binding[];
};

static inline u32 hrpinn_port_place(const struct hrpinn_binding *binding)
{
	return binding - binding->ports->binding + 1;
}

/* bind.c: copies the user's list. Gives memory for hrpinn_free(), or an ERR_PTR(). */
struct hrpinn_ports *hrpinn_ports_copy(const struct hrpinn_port_spec __user *specs, u32 count);
/* Ties each port to its signal, and touches nothing. */
int hrpinn_ports_bind(struct hrpinn_ports *ports, const struct hrpinn_header *program,
		      u32 measurements);

/* consumer.c */
int hrpinn_ports_register(void);
void hrpinn_ports_unregister(void);
/* Claims the hardware, makes the actuators safe, and waits for a reading from each sensor. */
int hrpinn_ports_open(struct hrpinn_ports *ports, u64 period_ns,
		      const struct hrpinn_port_calls *calls, void *context);
/* For a loop that has ended. May be repeated, but not by two tasks at once. */
void hrpinn_ports_close(struct hrpinn_ports *ports);

/* kinds.c: asks for the module of a kind that is not there. */
void hrpinn_port_load_kind(const char *name);
/* Gives @binding its kind, which stays pinned until the ports are closed. */
int hrpinn_port_open(struct hrpinn_binding *binding);

/* settings.c: refuses a setting that the kind did not ask for. */
int hrpinn_port_check_settings(struct hrpinn_binding *binding);

/* transfer.c */
void hrpinn_ports_read(struct hrpinn_ports *ports);
enum hrpinn_loop_end hrpinn_ports_write(struct hrpinn_ports *ports);
/* Gives an actuator that refused, counted from 1, or 0. A panic leaves out those that sleep. */
u32 hrpinn_ports_make_safe(struct hrpinn_ports *ports, bool in_panic);

/* scale.c, which needs the floating-point unit. The first gives NULL, or what is wrong. */
const char *hrpinn_port_scale(struct hrpinn_binding *binding);
/* Fills in the ports' part of @reading. Adds HRPINN_ROW_STALE to @flags if one was held. */
enum hrpinn_loop_end hrpinn_ports_sense(struct hrpinn_ports *ports, struct hrpinn_reading *reading,
					u32 *flags);
enum hrpinn_loop_end hrpinn_ports_command(struct hrpinn_ports *ports, const double *outputs);

/* The kinds that hrpinn.ko has itself, where the kernel has their subsystem. */
extern struct hrpinn_port_kind hrpinn_gpio_kind, hrpinn_encoder_kind, hrpinn_pwm_kind;

#endif /* HRPINN_PORTS_H */
