// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checks a user's list of ports against the program. */
#include <linux/string.h>
#include <linux/uaccess.h>

#include "../memory.h"
#include "ports.h"

static_assert(sizeof(struct hrpinn_port_spec) == 1032);

struct hrpinn_ports *hrpinn_ports_copy(const struct hrpinn_port_spec __user *specs, u32 count)
{
	struct hrpinn_ports *ports;
	u32 i;

	if (count > HRPINN_MAX_PORTS)
		return ERR_PTR(-E2BIG);
	ports = hrpinn_alloc(struct_size(ports, binding, count));
	if (IS_ERR(ports))
		return ports;
	ports->count = count;
	for (i = 0; i < count; i++) {
		ports->binding[i].ports = ports;
		if (copy_from_user(&ports->binding[i].spec, &specs[i], sizeof(*specs))) {
			hrpinn_free(ports);
			return ERR_PTR(-EFAULT);
		}
	}
	return ports;
}

#define TERMINATED(text) memchr(text, 0, sizeof(text))

static bool is_well_formed(const struct hrpinn_port_spec *spec)
{
	int i;

	for (i = 0; i < HRPINN_PORT_SETTINGS; i++)
		if (!TERMINATED(spec->settings[i].key) || !TERMINATED(spec->settings[i].value))
			return false;
	return TERMINATED(spec->kind) && spec->role <= HRPINN_PORT_TRIGGER && !spec->padding;
}

static void append(struct hrpinn_binding **list, struct hrpinn_binding *binding)
{
	while (*list)
		list++;
	*list = binding;
}

/* An output may go to several actuators, but a signal has only one source. */
static bool is_taken(const struct hrpinn_binding *binding)
{
	const struct hrpinn_binding *other;

	for (other = binding->ports->binding; other < binding; other++)
		if (other->spec.role == binding->spec.role &&
		    other->spec.index == binding->spec.index)
			return binding->spec.role != HRPINN_PORT_OUTPUT;
	return false;
}

static int bind_port(struct hrpinn_binding *binding, const struct hrpinn_header *program,
		     u32 measurements)
{
	const struct hrpinn_signal *inputs = hrpinn_signals(program) + program->states;
	const u32 counts[] = { program->inputs, measurements, program->outputs, 1 };
	const struct hrpinn_port_spec *spec = &binding->spec;
	struct hrpinn_ports *ports = binding->ports;
	struct hrpinn_port *port = &binding->port;

	if (!is_well_formed(spec) || spec->index >= counts[spec->role])
		return hrpinn_port_refuse(port, -EINVAL, "the port is malformed, or has no signal");
	if (is_taken(binding))
		return hrpinn_port_refuse(port, -EINVAL, "an earlier port does that already");

	port->role = spec->role;
	binding->slot = spec->index;
	switch (port->role) {
	case HRPINN_PORT_INPUT:
		port->signal = inputs[spec->index].name;
		binding->optional = inputs[spec->index].flags & HRPINN_SIGNAL_OPTIONAL;
		ports->sensors[ports->sensor_count++] = binding;
		break;
	case HRPINN_PORT_MEASUREMENT:
		port->signal = "measurement";
		binding->slot += program->inputs;
		ports->measurements++;
		ports->sensors[ports->sensor_count++] = binding;
		break;
	case HRPINN_PORT_OUTPUT:
		port->signal = hrpinn_outputs(program)[spec->index].name;
		append(ports->actuators, binding);
		break;
	case HRPINN_PORT_TRIGGER:
		port->signal = "trigger";
		ports->trigger = binding;
		break;
	}
	/* A swap may free the program. */
	strscpy(binding->name, port->signal, sizeof(binding->name));
	port->signal = binding->name;
	return 0;
}

int hrpinn_ports_bind(struct hrpinn_ports *ports, const struct hrpinn_header *program,
		      u32 measurements)
{
	int ret = 0;
	u32 i;

	for (i = 0; i < ports->count && !ret; i++)
		ret = bind_port(&ports->binding[i], program, measurements);
	if (!ret && ports->measurements && ports->measurements != measurements) {
		strscpy(ports->cause,
			"either all of the observer's measurements have ports, or none",
			sizeof(ports->cause));
		return -EINVAL;
	}
	return ret;
}
