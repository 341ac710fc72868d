// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A channel of an IIO device, as a sensor or an actuator. Its natural unit is the raw count.
 * This is a module of its own, so that hrpinn.ko loads without IIO.
 */
#include <linux/iio/consumer.h>
#include <linux/iio/iio.h>
#include <linux/module.h>

#include "../../uapi/hrpinn.h"
#include "../port.h"

struct channel {
	struct iio_channel iio;
	struct list_head node;
};

/* IIO lets anybody write a channel, but two loops must not. */
static DEFINE_MUTEX(outputs_lock);
static LIST_HEAD(outputs);

struct search {
	const char *name;
	struct device *device;
	int found;
	int length;
	char names[HRPINN_CAUSE_SIZE];
};

static bool is_called(const char *name, const char *wanted)
{
	return name && !strcmp(name, wanted);
}

/* Triggers are on the same bus. */
static int note_device(struct device *dev, void *data)
{
	struct search *search = data;
	struct iio_dev *iio;

	if (!is_called(dev->type ? dev->type->name : NULL, "iio_device"))
		return 0;
	iio = dev_to_iio_dev(dev);
	search->length += scnprintf(search->names + search->length,
				    sizeof(search->names) - search->length, " %s",
				    iio->name ?: dev_name(dev));
	if ((is_called(iio->name, search->name) || is_called(iio->label, search->name) ||
	     (dev->parent && is_called(dev_name(dev->parent), search->name))) &&
	    !search->found++)
		search->device = get_device(dev);
	return 0;
}

static void put_iio_device(void *device)
{
	put_device(device);
}

static struct iio_dev *find_device(struct hrpinn_port *port, const char *name)
{
	struct search search = { .name = name };
	int ret;

	bus_for_each_dev(&iio_bus_type, NULL, &search, note_device);
	if (!search.found)
		return ERR_PTR(hrpinn_port_refuse(port, -ENODEV,
						  "no IIO device is called %s; there are:%s", name,
						  search.length ? search.names : " none"));
	ret = devm_add_action_or_reset(port->dev, put_iio_device, search.device);
	if (!ret && search.found > 1)
		ret = hrpinn_port_refuse(
			port, -EINVAL,
			"several IIO devices are called %s; give its address, such as %s", name,
			dev_name(search.device->parent ?: search.device));
	ret = ret ?: hrpinn_port_depend(port, search.device->parent);
	/* Its driver may have come and gone before the link was made. */
	if (!ret && !device_is_registered(search.device))
		ret = -ENODEV;
	return ret ? ERR_PTR(ret) : dev_to_iio_dev(search.device);
}

/* As in sysfs, between "in_" or "out_" and "_raw". False for a type that has no name here. */
static bool name_channel(const struct iio_chan_spec *spec, char name[HRPINN_PORT_VALUE_SIZE])
{
	static const char *const types[] = {
		[IIO_VOLTAGE] = "voltage",
		[IIO_CURRENT] = "current",
		[IIO_POWER] = "power",
		[IIO_ACCEL] = "accel",
		[IIO_ANGL_VEL] = "anglvel",
		[IIO_MAGN] = "magn",
		[IIO_LIGHT] = "illuminance",
		[IIO_PROXIMITY] = "proximity",
		[IIO_TEMP] = "temp",
		[IIO_INCLI] = "incli",
		[IIO_ROT] = "rot",
		[IIO_ANGL] = "angl",
		[IIO_PRESSURE] = "pressure",
		[IIO_HUMIDITYRELATIVE] = "humidityrelative",
		[IIO_DISTANCE] = "distance",
		[IIO_RESISTANCE] = "resistance",
		[IIO_VELOCITY] = "velocity",
		[IIO_CAPACITANCE] = "capacitance",
		[IIO_COUNT] = "count",
		[IIO_CONCENTRATION] = "concentration",
		[IIO_PH] = "ph",
		[IIO_ALTVOLTAGE] = "altvoltage",
	};
	const char *type = spec->type < ARRAY_SIZE(types) ? types[spec->type] : NULL;
	const size_t size = HRPINN_PORT_VALUE_SIZE;
	int length;

	if (!type || (spec->modified && (spec->channel2 < IIO_MOD_X || spec->channel2 > IIO_MOD_Z)))
		return false;
	length = scnprintf(name, size, "%s", type);
	if (spec->indexed)
		length += scnprintf(name + length, size - length, "%d", spec->channel);
	if (spec->differential)
		scnprintf(name + length, size - length, "-%s%d", type, spec->channel2);
	else if (spec->modified)
		scnprintf(name + length, size - length, "_%c", 'x' + spec->channel2 - IIO_MOD_X);
	return true;
}

static int find_channel(struct hrpinn_port *port, struct iio_channel *iio, const char *wanted)
{
	char name[HRPINN_PORT_VALUE_SIZE], names[HRPINN_CAUSE_SIZE];
	bool output = port->role == HRPINN_PORT_OUTPUT;
	int i, length = 0;

	for (i = 0; i < iio->indio_dev->num_channels; i++) {
		iio->channel = &iio->indio_dev->channels[i];
		if (iio->channel->output != output ||
		    !iio_channel_has_info(iio->channel, IIO_CHAN_INFO_RAW) ||
		    !name_channel(iio->channel, name))
			continue;
		if (!strcmp(name, wanted))
			return 0;
		length += scnprintf(names + length, sizeof(names) - length, " %s", name);
	}
	return hrpinn_port_refuse(port, -ENODEV, "the device has no raw %s %s; there are:%s",
				  output ? "output" : "input", wanted, length ? names : " none");
}

static void release_output(void *data)
{
	struct channel *channel = data;

	mutex_lock(&outputs_lock);
	list_del(&channel->node);
	mutex_unlock(&outputs_lock);
}

/* Many drivers do not tell a converter's width, and then the user does. */
static int claim_output(struct hrpinn_port *port, struct channel *channel)
{
	const struct iio_chan_spec *spec = channel->iio.channel;
	bool is_signed = spec->scan_type.sign == 's', taken = false;
	int bits = hrpinn_port_number(
		port, "bits", 31, min_t(int, spec->scan_type.realbits, 31) ?: HRPINN_PORT_REQUIRED);
	struct channel *other;

	if (bits <= is_signed)
		return hrpinn_port_refuse(port, -EINVAL, "the output has too few bits");
	port->high = BIT_ULL(bits - is_signed) - 1;
	port->low = is_signed ? -port->high - 1 : 0;

	mutex_lock(&outputs_lock);
	list_for_each_entry(other, &outputs, node)
		taken |= other->iio.indio_dev == channel->iio.indio_dev &&
			 other->iio.channel == spec;
	if (!taken)
		list_add(&channel->node, &outputs);
	mutex_unlock(&outputs_lock);
	if (taken)
		return hrpinn_port_refuse(port, -EBUSY, "the channel is in use");
	return devm_add_action_or_reset(port->dev, release_output, channel);
}

static int channel_open(struct hrpinn_port *port)
{
	struct channel *channel = devm_kzalloc(port->dev, sizeof(*channel), GFP_KERNEL);
	const char *device = hrpinn_port_text(port, "device", NULL);
	const char *name = hrpinn_port_text(port, "channel", NULL);
	int ret;

	if (!channel || IS_ERR(device) || IS_ERR(name))
		return channel ? -EINVAL : -ENOMEM;
	port->data = channel;
	port->sleeps = true;
	channel->iio.indio_dev = find_device(port, device);
	ret = PTR_ERR_OR_ZERO(channel->iio.indio_dev) ?: find_channel(port, &channel->iio, name);
	if (ret)
		return ret;
	if (iio_buffer_enabled(channel->iio.indio_dev))
		return hrpinn_port_refuse(port, -EBUSY, "the device's buffer is in use");
	return port->role == HRPINN_PORT_OUTPUT ? claim_output(port, channel) : 0;
}

static int channel_read(struct hrpinn_port *port, s64 *value)
{
	struct channel *channel = port->data;
	int raw, ret = iio_read_channel_raw(&channel->iio, &raw);

	if (ret < 0)
		return ret;
	*value = raw;
	return 0;
}

static int channel_write(struct hrpinn_port *port, s64 value)
{
	struct channel *channel = port->data;
	int ret = iio_write_channel_raw(&channel->iio, value);

	return min(ret, 0);
}

static struct hrpinn_port_kind kind = {
	.name = "iio",
	.owner = THIS_MODULE,
	.open = channel_open,
	.read = channel_read,
	.write = channel_write,
};
module_driver(kind, hrpinn_port_register, hrpinn_port_unregister);

MODULE_ALIAS("hrpinn-port-iio");
MODULE_DESCRIPTION("IIO channels as ports of hrpinn's loops");
MODULE_LICENSE("Dual MIT/GPL");
