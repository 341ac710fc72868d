// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rig's plant, which a timer's hard interrupt steps, and the ports that reach it directly. */
#include <linux/math64.h>
#include <linux/module.h>

#include "compat.h"
#include "driver.h"
#include "port.h"
#include "rig.h"

#define MOST_SIGNALS 16
#define LARGEST (1LL << (RIG_FRACTION + 20))
/* 2 pi / 100 rad, in the unit of a speed times nanoseconds. */
#define COUNT (62831853LL << RIG_FRACTION)
#define SHORTEST_NS 20000

static struct hrpinn_model *model;
static struct hrtimer timer;
static struct device *rig_device;
static int speed_state = -1;
static u64 state[MOST_SIGNALS], step_due_ns, turned_ns;
static s64 fixed_state[MOST_SIGNALS], inputs[MOST_SIGNALS], angle;

static s64 fixed_of_double(u64 bits)
{
	int shift = 1075 - RIG_FRACTION - (bits >> 52 & 0x7ff);
	s64 size = shift > 63 ? 0 : (BIT_ULL(52) | (bits & GENMASK_ULL(51, 0))) >> max(shift, 0);

	return (bits >> 63 ? -1 : 1) * min(size, LARGEST);
}

static u32 float_of_fixed(s64 value)
{
	int top = fls64(abs(value)) - 1;

	if (!value)
		return 0;
	return (value < 0 ? BIT(31) : 0) | (127 + top - RIG_FRACTION) << 23 |
	       (u32)((u64)abs(value) << (63 - top) >> 40 & GENMASK(22, 0));
}

void rig_drive(s64 input)
{
	WRITE_ONCE(inputs[0], input);
}

s64 rig_speed(void)
{
	return speed_state < 0 ? 0 : READ_ONCE(fixed_state[speed_state]);
}

static void step(void)
{
	u32 floats[MOST_SIGNALS];
	int i;

	for (i = 0; i < MOST_SIGNALS; i++)
		floats[i] = float_of_fixed(READ_ONCE(inputs[i]));
	hrpinn_model_step(model, (double *)state, (float *)floats, NULL);
	for (i = 0; i < MOST_SIGNALS; i++)
		WRITE_ONCE(fixed_state[i], fixed_of_double(state[i]));
}

/* Gives the encoder the edges of @ns, and tells how long it is until the next one. */
static u64 spin(u64 ns)
{
	s64 speed = clamp(rig_speed(), -(1000LL << RIG_FRACTION), 1000LL << RIG_FRACTION);

	for (angle += speed * (s64)min_t(u64, ns, 10 * NSEC_PER_MSEC);
	     angle < 0 || angle >= COUNT;) {
		rig_turn(angle > 0, true);
		angle += angle > 0 ? -COUNT : COUNT;
	}
	return speed ? (speed > 0 ? COUNT - angle : angle) / abs(speed) + 1 : U32_MAX;
}

/* Time that an emulator has lost is lost to the plant too. */
static enum hrtimer_restart tick(struct hrtimer *timer)
{
	u64 now_ns = ktime_get_ns(), step_ns = hrpinn_model_header(model)->step_ns;
	u64 edge_ns = spin(min(now_ns - turned_ns, step_ns));

	turned_ns = now_ns;
	if (now_ns >= step_due_ns) {
		step();
		step_due_ns = max(step_due_ns + step_ns, now_ns + step_ns / 2);
		edge_ns = spin(0);
	}
	hrtimer_set_expires(timer,
			    max(min(step_due_ns, now_ns + edge_ns), ktime_get_ns() + SHORTEST_NS));
	return HRTIMER_RESTART;
}

int rig_plant_init(const char *name)
{
	const struct hrpinn_header *header;
	const struct hrpinn_signal *states;
	int i;

	hrtimer_setup(&timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	if (!name)
		return 0;
	model = hrpinn_model_get(name);
	if (IS_ERR(model))
		return PTR_ERR(model);
	header = hrpinn_model_header(model);
	if (!header->step_ns || header->states > MOST_SIGNALS || header->inputs > MOST_SIGNALS) {
		hrpinn_model_put(model);
		return -EINVAL;
	}
	states = (const struct hrpinn_signal *)(header + 1);
	for (i = 0; i < header->states; i++)
		if (!strcmp(states[i].name, "speed"))
			speed_state = i;
	hrtimer_start(&timer, ktime_get_ns(), HRTIMER_MODE_ABS_HARD);
	return 0;
}

void rig_plant_exit(void)
{
	hrtimer_cancel(&timer);
	hrpinn_model_put(model);
}

static int plant_open(struct hrpinn_port *port)
{
	bool output = port->role == HRPINN_PORT_OUTPUT;
	int index = hrpinn_port_number(port, output ? "input" : "state", MOST_SIGNALS - 1,
				       HRPINN_PORT_REQUIRED);

	if (index < 0)
		return index;
	port->data = output ? &inputs[index] : &fixed_state[index];
	port->unit = BIT(RIG_FRACTION);
	port->low = -LARGEST;
	port->high = LARGEST;
	return hrpinn_port_depend(port, rig_device);
}

static int plant_read(struct hrpinn_port *port, s64 *value)
{
	*value = READ_ONCE(*(s64 *)port->data);
	return 0;
}

static int plant_write(struct hrpinn_port *port, s64 value)
{
	WRITE_ONCE(*(s64 *)port->data, value);
	return 0;
}

static struct hrpinn_port_kind kind = {
	.name = "rig",
	.owner = THIS_MODULE,
	.open = plant_open,
	.read = plant_read,
	.write = plant_write,
};

static void withdraw(void *unused)
{
	hrpinn_port_unregister(&kind);
}

int rig_plant_probe(struct device *dev)
{
	rig_device = dev;
	return hrpinn_port_register(&kind) ?: devm_add_action_or_reset(dev, withdraw, NULL);
}
