/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A power sensor that Linux shows in sysfs: hwmon, IIO or powercap. */
#ifndef HRPINN_ENERGY_SENSOR_H
#define HRPINN_ENERGY_SENSOR_H

#include "energy/integral.h"

/* What Linux's INA drivers assume, in ohms. Common breakout boards have ten times that. */
#define INA_DEFAULT_SHUNT 0.01

/* A file whose number, plus @offset and times @scale, is in SI units. */
struct attribute {
	char *path;
	double offset, scale;
};

struct sensor {
	char *name;
	bool counter; /* it gives joules */
	struct attribute value, voltage; /* the second has a path only beside a current */
	double volts; /* without that path */
	double shunt, driver_shunt; /* ohms: the real one, and what the driver takes it for; or 0 */
	double range, carry, last; /* of a counter that wraps */
};

/*
 * @wanted is a sensor's name or label, its directory, one of its files, or "auto" for the only
 * one. @volts, unless 0, goes with a current. @shunt, in ohms unless 0, corrects the
 * driver's; it is required while that is only the default. Reads once, to see that it can.
 */
int sensor_open(struct sensor *sensor, const char *wanted, double volts, double shunt);
void sensor_close(struct sensor *sensor);

/* The name of some sensor that this machine has, or NULL. The caller frees it. */
char *sensor_any(void);

/* Stamps the sample by CLOCK_MONOTONIC. */
int sensor_read(struct sensor *sensor, struct sample *sample);

#endif /* HRPINN_ENERGY_SENSOR_H */
