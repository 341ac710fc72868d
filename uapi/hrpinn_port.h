/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Ports tie a loop's signals to hardware. HRPINN_IOC_LOOP_OPEN takes an array of them.
 *
 * Each kind of port has a natural unit, such as a converter's count or the duty of a
 * PWM from 0 to 1. In both directions, signal = offset + scale * that.
 */
#ifndef _UAPI_HRPINN_PORT_H
#define _UAPI_HRPINN_PORT_H

#include <linux/types.h>

#define HRPINN_MAX_PORTS 64 /* of one loop */
#define HRPINN_PORT_SETTINGS 12
#define HRPINN_PORT_KEY_SIZE 16
#define HRPINN_PORT_VALUE_SIZE 64

/**
 * enum hrpinn_port_role - what a port does for its loop
 * @HRPINN_PORT_INPUT: a sensor that gives one of the program's inputs
 * @HRPINN_PORT_MEASUREMENT: a sensor that gives one of the observer's measurements
 * @HRPINN_PORT_OUTPUT: an actuator that takes one of the program's outputs
 * @HRPINN_PORT_TRIGGER: starts each period, in place of the timer
 */
enum hrpinn_port_role {
	HRPINN_PORT_INPUT,
	HRPINN_PORT_MEASUREMENT,
	HRPINN_PORT_OUTPUT,
	HRPINN_PORT_TRIGGER,
};

/**
 * struct hrpinn_port_setting - part of a port's address, such as line=17
 * @key: NUL-terminated; empty if the setting is not in use
 * @value: NUL-terminated
 */
struct hrpinn_port_setting {
	char key[HRPINN_PORT_KEY_SIZE];
	char value[HRPINN_PORT_VALUE_SIZE];
};

/**
 * struct hrpinn_port_spec - one port
 * @kind: NUL-terminated: "gpio", "encoder", "pwm", "iio", "can", or another driver's
 * @role: enum hrpinn_port_role
 * @index: of the input, measurement or output; 0 for a trigger
 * @tolerate: a sensor's bad readings in a row that do not yet end the loop
 * @padding: must be zero
 * @scale: finite and not 0
 * @offset: finite
 * @low: a command is clamped to [@low, @high], and a reading outside is a bad one.
 *	Either may be infinite.
 * @high: see @low
 * @safe: an actuator's value before the first period and after the last; otherwise 0
 * @settings: for the kind, which refuses any that it does not know
 */
struct hrpinn_port_spec {
	char kind[HRPINN_PORT_KEY_SIZE];
	__u32 role;
	__u32 index;
	__u32 tolerate;
	__u32 padding;
	double scale;
	double offset;
	double low;
	double high;
	double safe;
	struct hrpinn_port_setting settings[HRPINN_PORT_SETTINGS];
};

#endif /* _UAPI_HRPINN_PORT_H */
