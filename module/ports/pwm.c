// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A PWM output. Its natural unit is the duty, from 0 to 1.
 *
 * A module can find a PWM only through a firmware node, so the device tree lists those that
 * loops may use, in the "pwms" and "pwm-names" of a node that is compatible with "hrpinn,ports".
 */
#include <linux/module.h>
#include <linux/of.h>
#include <linux/pwm.h>

#include "../compat.h"
#include "ports.h"

struct output {
	struct pwm_device *pwm;
	struct pwm_state state;
};

static struct pwm_device *claim_pwm(struct hrpinn_port *port, const char *name)
{
	struct device_node *node = NULL;
	struct pwm_device *pwm;

	do {
		node = of_find_compatible_node(node, NULL, "hrpinn,ports");
	} while (node && of_property_match_string(node, "pwm-names", name) < 0);
	if (!node)
		return ERR_PTR(hrpinn_port_refuse(
			port, -ENODEV,
			"no hrpinn,ports node of the device tree has %s in its pwm-names", name));
	pwm = devm_fwnode_pwm_get(port->dev, of_fwnode_handle(node), name);
	of_node_put(node);
	if (PTR_ERR(pwm) == -EBUSY)
		hrpinn_port_refuse(port, -EBUSY, "the PWM %s is in use", name);
	if (PTR_ERR(pwm) == -EPROBE_DEFER)
		return ERR_PTR(hrpinn_port_refuse(port, -ENODEV, "the PWM %s has no driver", name));
	return pwm;
}

static int pwm_open(struct hrpinn_port *port)
{
	struct output *output = devm_kzalloc(port->dev, sizeof(*output), GFP_KERNEL);
	const char *name = hrpinn_port_text(port, "name", NULL);
	s64 period_ns;

	if (!output || IS_ERR(name))
		return output ? PTR_ERR(name) : -ENOMEM;
	output->pwm = claim_pwm(port, name);
	if (IS_ERR(output->pwm))
		return PTR_ERR(output->pwm);
	pwm_init_state(output->pwm, &output->state);
	period_ns = hrpinn_port_time(port, "period", output->state.period ?: HRPINN_PORT_REQUIRED);
	if (period_ns < 0)
		return period_ns;
	output->state.period = period_ns;
	/* A disabled PWM's level is undefined, so even a duty of 0 keeps it enabled. */
	output->state.enabled = true;
	port->data = output;
	port->high = period_ns;
	port->unit = period_ns;
	port->sleeps = pwm_might_sleep(output->pwm);
	return hrpinn_port_depend(port, pwmchip_parent(output->pwm->chip));
}

static int pwm_write(struct hrpinn_port *port, s64 value)
{
	struct output *output = port->data;

	output->state.duty_cycle = value;
	if (port->sleeps)
		return pwm_apply_might_sleep(output->pwm, &output->state);
	return pwm_apply_atomic(output->pwm, &output->state);
}

struct hrpinn_port_kind hrpinn_pwm_kind = {
	.name = "pwm",
	.open = pwm_open,
	.write = pwm_write,
};

HRPINN_IMPORT_NS(PWM);
