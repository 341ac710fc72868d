// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Between a port's integers and its signal: signal = offset + scale * value / unit. */
#include "ports.h"

/* Up to here a double holds every integer. */
#define EXACT (1LL << 53)

union word {
	u32 bits;
	float value;
};

static double limited(double x, double low, double high)
{
	return x < low ? low : x > high ? high : x;
}

static double unscaled(const struct hrpinn_binding *actuator, double signal)
{
	return (signal - actuator->spec.offset) * actuator->gain;
}

/* @signal is finite. */
static s64 value_for(const struct hrpinn_binding *actuator, double signal)
{
	const struct hrpinn_port *port = &actuator->port;
	double x = unscaled(actuator, signal);

	if (port->is_float)
		return (union word){ .value = limited(x, -__FLT_MAX__, __FLT_MAX__) }.bits;
	x = limited(x, port->low, port->high);
	return x + __builtin_copysign(0.5, x);
}

/* Within a count, since a converter's top value is a count short of its reference. */
static bool within_reach(const struct hrpinn_binding *actuator, double signal, double slack)
{
	const struct hrpinn_port *port = &actuator->port;
	double x = unscaled(actuator, signal);

	if (port->is_float)
		return __builtin_fabs(x) <= __FLT_MAX__;
	return x >= port->low - slack && x <= port->high + slack;
}

static const char *scale_actuator(struct hrpinn_binding *actuator)
{
	const struct hrpinn_port_spec *spec = &actuator->spec;
	struct hrpinn_port *port = &actuator->port;

	actuator->gain = (s64)port->unit / spec->scale;
	if (port->low < -EXACT || port->high > EXACT || !hrpinn_is_finite(&actuator->gain))
		return "the port's range is too wide for its scale";
	if (!within_reach(actuator, spec->safe, 0.25))
		return "the safe value is outside what the port can give with that scale and offset";
	if ((hrpinn_is_finite(&spec->low) && !within_reach(actuator, spec->low, 1)) ||
	    (hrpinn_is_finite(&spec->high) && !within_reach(actuator, spec->high, 1)))
		return "a limit is outside what the port can give with that scale and offset";
	port->safe = value_for(actuator, spec->safe);
	return NULL;
}

const char *hrpinn_port_scale(struct hrpinn_binding *binding)
{
	const struct hrpinn_port_spec *spec = &binding->spec;

	if (!hrpinn_is_finite(&spec->scale) || !hrpinn_is_finite(&spec->offset) || spec->scale == 0)
		return "the scale is 0, or it or the offset is not finite";
	if (!(spec->low < spec->high))
		return "the lower limit is not below the upper one";
	if (binding->port.role == HRPINN_PORT_OUTPUT)
		return scale_actuator(binding);
	binding->gain = spec->scale / (s64)binding->port.unit;
	binding->held = __builtin_nan("");
	return NULL;
}

static enum hrpinn_loop_end take_reading(struct hrpinn_binding *sensor)
{
	const struct hrpinn_port_spec *spec = &sensor->spec;
	double x = sensor->value;

	if (sensor->status < 0)
		return sensor->status == -ESTALE ? HRPINN_END_STALE : HRPINN_END_PORT_FAILED;
	if (sensor->port.is_float)
		x = (union word){ .bits = sensor->value }.value;
	x = spec->offset + sensor->gain * x;
	if (!(x >= spec->low && x <= spec->high) || !hrpinn_is_finite(&x))
		return HRPINN_END_PORT_LIMIT;
	sensor->held = x;
	return HRPINN_END_NONE;
}

enum hrpinn_loop_end hrpinn_ports_sense(struct hrpinn_ports *ports, struct hrpinn_reading *reading,
					u32 *flags)
{
	struct hrpinn_binding *const *next, *sensor;

	if (ports->measurements)
		reading->measured = true;
	for (next = ports->sensors; (sensor = *next); next++) {
		enum hrpinn_loop_end end = take_reading(sensor);

		if (!end) {
			sensor->failures = 0;
		} else if (sensor->failures++ < sensor->spec.tolerate &&
			   hrpinn_is_finite(&sensor->held)) {
			*flags |= HRPINN_ROW_STALE;
		} else {
			ports->culprit = hrpinn_port_place(sensor);
			return end;
		}
		reading->values[sensor->slot] = sensor->held;
		if (!end && sensor->status != HRPINN_PORT_OLD)
			continue;
		/* A filter must not count one reading twice. */
		if (sensor->optional)
			reading->values[sensor->slot] = __builtin_nan("");
		if (sensor->port.role == HRPINN_PORT_MEASUREMENT)
			reading->measured = false;
	}
	return HRPINN_END_NONE;
}

enum hrpinn_loop_end hrpinn_ports_command(struct hrpinn_ports *ports, const double *outputs)
{
	struct hrpinn_binding *const *next, *actuator;

	for (next = ports->actuators; (actuator = *next); next++) {
		const struct hrpinn_port_spec *spec = &actuator->spec;

		/* Native code is not the verifier's to vouch for. */
		if (!hrpinn_is_finite(&outputs[actuator->slot]))
			return HRPINN_END_STATE;
		actuator->value = value_for(actuator, limited(outputs[actuator->slot], spec->low,
							      spec->high));
	}
	return HRPINN_END_NONE;
}
