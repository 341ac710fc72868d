// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A loop's ports are a platform device, and opening them is its probe. That gives the
 * subsystems the consumer that they ask for, and lets the driver core do the hard part:
 * with a link to each supplier, it unbinds this device before it unbinds any of them.
 * So a safe value is written while the hardware can still take it.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/sched/signal.h>

#include "../fpu.h"
#include "ports.h"

#define DEVICE_NAME "hrpinn-loop"
/* For a sensor's first reading, such as a frame that comes only now and then. */
#define PATIENCE_MS 2000
#define TRIALS 3

static struct hrpinn_port_kind *const own_kinds[] = {
#ifdef CONFIG_GPIOLIB
	&hrpinn_gpio_kind, &hrpinn_encoder_kind,
#endif
#ifdef CONFIG_PWM
	&hrpinn_pwm_kind,
#endif
	NULL
};

static void put_supplier(void *supplier)
{
	put_device(supplier);
}

int hrpinn_port_depend(struct hrpinn_port *port, struct device *supplier)
{
	struct device_link *link;

	while (supplier && !READ_ONCE(supplier->driver))
		supplier = supplier->parent;
	if (!supplier)
		return 0;
	link = device_link_add(port->dev, supplier, DL_FLAG_AUTOREMOVE_CONSUMER);
	if (!link || READ_ONCE(link->status) != DL_STATE_CONSUMER_PROBE)
		return hrpinn_port_refuse(port, -ENODEV, "the driver of %s is not ready",
					  dev_name(supplier));
	hrpinn_binding_of(port)->supplier = supplier;
	return devm_add_action_or_reset(port->dev, put_supplier, get_device(supplier));
}
EXPORT_SYMBOL_GPL(hrpinn_port_depend);

void hrpinn_port_lose(struct hrpinn_port *port)
{
	struct hrpinn_binding *binding = hrpinn_binding_of(port);

	binding->ports->calls->lose(binding->ports->context, hrpinn_port_place(binding));
}
EXPORT_SYMBOL_GPL(hrpinn_port_lose);

bool hrpinn_port_edge(struct hrpinn_port *port)
{
	struct hrpinn_ports *ports = hrpinn_binding_of(port)->ports;

	return ports->calls->edge(ports->context);
}
EXPORT_SYMBOL_GPL(hrpinn_port_edge);

/* The last resource to be added, and so the first to be released. */
static void end_loop(void *data)
{
	struct hrpinn_ports *ports = data;
	u32 i, lost = 0;

	for (i = ports->count; i--;) {
		const struct device *supplier = ports->binding[i].supplier;

		if (supplier && READ_ONCE(supplier->links.status) == DL_DEV_UNBINDING)
			lost = i + 1;
	}
	ports->calls->lose(ports->context, lost);
}

static int claim(struct hrpinn_binding *binding)
{
	struct hrpinn_fpu fpu;
	const char *mistake;
	int ret;

	ret = hrpinn_port_open(binding) ?: hrpinn_port_check_settings(binding);
	if (ret)
		return ret;
	binding->ports->sleeps |= binding->port.sleeps;
	hrpinn_fpu_begin(&fpu);
	mistake = hrpinn_port_scale(binding);
	hrpinn_fpu_end(&fpu);
	return mistake ? hrpinn_port_refuse(&binding->port, -EINVAL, "%s", mistake) : 0;
}

static int start(struct hrpinn_binding *binding)
{
	struct hrpinn_port *port = &binding->port;
	int ret = binding->kind->start ? binding->kind->start(port) : 0;

	return ret || port->role != HRPINN_PORT_OUTPUT ? ret :
							 binding->kind->write(port, port->safe);
}

static int await_reading(struct hrpinn_binding *binding)
{
	unsigned long until = jiffies + msecs_to_jiffies(PATIENCE_MS);
	int ret;

	if (binding->port.role > HRPINN_PORT_MEASUREMENT)
		return 0;
	while ((ret = binding->kind->read(&binding->port, &binding->value)) == -ESTALE) {
		if (time_after(jiffies, until))
			return hrpinn_port_refuse(&binding->port, ret,
						  "the sensor gave no reading in %d ms",
						  PATIENCE_MS);
		if (msleep_interruptible(1))
			return -EINTR;
	}
	return min(ret, 0);
}

static int measure(struct hrpinn_binding *binding)
{
	struct hrpinn_port *port = &binding->port;
	u64 best_ns = U64_MAX;
	int trial;

	if (port->sleeps || port->role == HRPINN_PORT_TRIGGER)
		return 0;
	for (trial = 0; trial < TRIALS; trial++) {
		u64 start_ns = ktime_get_ns();

		if (port->role == HRPINN_PORT_OUTPUT)
			binding->kind->write(port, port->safe);
		else
			binding->kind->read(port, &binding->value);
		best_ns = min(best_ns, ktime_get_ns() - start_ns);
	}
	binding->ports->busy_ns += best_ns;
	return 0;
}

static int for_each_port(struct hrpinn_ports *ports, int (*action)(struct hrpinn_binding *binding))
{
	u32 i;

	for (i = 0; i < ports->count; i++) {
		int ret = action(&ports->binding[i]);

		if (ret)
			return hrpinn_port_refuse(&ports->binding[i].port, ret,
						  "its driver gave the error %pe", ERR_PTR(ret));
	}
	return 0;
}

static int probe(struct platform_device *device)
{
	struct hrpinn_ports **data = dev_get_platdata(&device->dev), *ports = data ? *data : NULL;
	u32 i;

	/* A node of the device tree may have the same name, and root may probe a device again. */
	if (!ports || READ_ONCE(ports->opener) != current)
		return -ENODEV;
	for (i = 0; i < ports->count; i++)
		ports->binding[i].port.dev = &device->dev;
	ports->error = for_each_port(ports, claim) ?: for_each_port(ports, start);
	ports->error = ports->error ?: for_each_port(ports, await_reading);
	ports->error = ports->error ?: for_each_port(ports, measure);
	ports->error = ports->error ?: devm_add_action(&device->dev, end_loop, ports);
	/* The driver core logs any other error, and this one is the user's to hear of. */
	if (ports->error)
		return -ENODEV;
	WRITE_ONCE(ports->live, true);
	return 0;
}

static struct platform_driver driver = {
	.probe = probe,
	.driver = {
		.name = DEVICE_NAME,
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
		.suppress_bind_attrs = true,
	},
};

int hrpinn_ports_open(struct hrpinn_ports *ports, u64 period_ns,
		      const struct hrpinn_port_calls *calls, void *context)
{
	struct platform_device *device;
	u32 i;

	for (i = 0; i < ports->count; i++) {
		hrpinn_port_load_kind(ports->binding[i].spec.kind);
		ports->binding[i].port.period_ns = period_ns;
	}
	ports->calls = calls;
	ports->context = context;
	/* It stands if probing is held back, as it is before a suspend. */
	ports->error = -EBUSY;
	WRITE_ONCE(ports->opener, current);
	device = platform_device_register_data(NULL, DEVICE_NAME, PLATFORM_DEVID_AUTO, &ports,
					       sizeof(ports));
	WRITE_ONCE(ports->opener, NULL);
	if (IS_ERR(device))
		return PTR_ERR(device);
	ports->device = device;
	return ports->error;
}

void hrpinn_ports_close(struct hrpinn_ports *ports)
{
	platform_device_unregister(ports->device);
	ports->device = NULL;
}

int hrpinn_ports_register(void)
{
	struct hrpinn_port_kind *const *kind;

	for (kind = own_kinds; *kind; kind++)
		hrpinn_port_register(*kind);
	return platform_driver_register(&driver);
}

void hrpinn_ports_unregister(void)
{
	platform_driver_unregister(&driver);
}
