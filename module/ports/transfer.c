// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Moves values between the ports and their hardware. Integer code, so that a panic can use it. */
#include "ports.h"

/* A full queue or a disturbed bus may take the next try. */
#define SAFE_TRIES 3

void hrpinn_ports_read(struct hrpinn_ports *ports)
{
	struct hrpinn_binding *const *next, *sensor;

	for (next = ports->sensors; (sensor = *next); next++)
		sensor->status = sensor->kind->read(&sensor->port, &sensor->value);
}

enum hrpinn_loop_end hrpinn_ports_write(struct hrpinn_ports *ports)
{
	struct hrpinn_binding *const *next, *actuator;

	for (next = ports->actuators; (actuator = *next); next++) {
		if (actuator->kind->write(&actuator->port, actuator->value)) {
			ports->culprit = hrpinn_port_place(actuator);
			return HRPINN_END_PORT_FAILED;
		}
	}
	return HRPINN_END_NONE;
}

static bool write_safe(struct hrpinn_binding *actuator)
{
	int tries;

	for (tries = 0; tries < SAFE_TRIES; tries++)
		if (!actuator->kind->write(&actuator->port, actuator->port.safe))
			return true;
	return false;
}

/* Those that cannot sleep go first, so that a bus that hangs does not keep a pin driven. */
u32 hrpinn_ports_make_safe(struct hrpinn_ports *ports, bool in_panic)
{
	struct hrpinn_binding *const *next, *actuator;
	u32 unsafe = 0;
	int sleeps;

	if (!READ_ONCE(ports->live))
		return 0;
	for (sleeps = 0; sleeps <= !in_panic; sleeps++)
		for (next = ports->actuators; (actuator = *next); next++)
			if (actuator->port.sleeps == sleeps && !write_safe(actuator))
				unsafe = unsafe ?: hrpinn_port_place(actuator);
	return unsafe;
}
