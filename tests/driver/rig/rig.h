/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A test rig: a GPIO chip, a PWM chip and an IIO device, with a simulated plant behind them.
 *
 *	GPIO "hrpinn-rig"	0, 1: an encoder of 100 counts a turn; 2: data ready;
 *				3: a switch; 4: an output, "enable"; 5: spare
 *	PWM "motor"		the plant's first input, 12 at full duty
 *	IIO "hrpinn-rig"	in voltage0: the speed, in 16ths; in voltage1: the file "analog";
 *				out voltage0: the plant's first input, 12 at 4096
 *	ports of kind "rig"	any state=N or input=N of the plant, as it is
 *
 * The plant is any program that the kernel keeps, named by the parameter "model". The files in
 * /sys/kernel/debug/hrpinn_rig show the outputs, and stage what a test needs.
 */
#ifndef HRPINN_RIG_H
#define HRPINN_RIG_H

#include <linux/device.h>

#include "log.h"

#define RIG_NAME "hrpinn-rig"
/* The plant's values are fixed-point numbers, since this module has no floating point. */
#define RIG_FRACTION 24
#define RIG_VOLTS (12LL << RIG_FRACTION)

enum rig_line {
	RIG_LINE_A,
	RIG_LINE_B,
	RIG_LINE_READY,
	RIG_LINE_SWITCH,
	RIG_LINE_ENABLE,
	RIG_LINE_SPARE,
	RIG_LINES
};

/* main.c */
extern bool rig_sleeps, rig_broken;
extern u32 rig_analog, rig_outputs[RIG_OUTPUTS];
void rig_write(enum rig_output output, u32 value);

/* gpio.c: an edge raises the line's interrupt, if that is taken. */
int rig_gpio_init(void);
void rig_gpio_exit(void);
int rig_gpio_probe(struct device *dev);
void rig_set_level(enum rig_line line, bool level, bool interrupt);
/* Moves the encoder by one count. */
void rig_turn(bool forward, bool interrupt);

/* converters.c */
int rig_converters_probe(struct device *dev);

/* plant.c: without a @model, the plant stands still. */
int rig_plant_init(const char *model);
void rig_plant_exit(void);
int rig_plant_probe(struct device *dev);
void rig_drive(s64 input);
s64 rig_speed(void);

#endif /* HRPINN_RIG_H */
