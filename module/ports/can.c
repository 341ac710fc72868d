// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A signal in a classic CAN frame, placed as a DBC file places it. Its natural unit is the
 * number in the frame. This is a module of its own, so that hrpinn.ko loads without CAN.
 */
#include <linux/can.h>
#include <linux/can/core.h>
#include <linux/can/dev.h>
#include <linux/can/skb.h>
#include <linux/if_arp.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/rtnetlink.h>

#include "../port.h"

enum format {
	UNSIGNED,
	SIGNED,
	FLOAT,
};

/**
 * struct signal - a port
 * @port: itself
 * @node: in the list of all
 * @net: the namespace of its interface
 * @ifindex: that interface, which is looked up for each frame and never held
 * @id: with CAN_EFF_FLAG if it is extended
 * @shift: of its lowest bit, in the frame's data read as one number of its byte order
 * @bits: its width
 * @size: bytes that a frame is sent with, or must at least have
 * @big_endian: its byte order
 * @format: how its bits are read
 * @mask: its bits, in the data read as little-endian
 * @frame: of an actuator: the first signal of its frame, which has the @data for all
 * @sends: of an actuator: it is the last of its frame to be written
 * @data: of that first signal: the frame to send, read as little-endian
 * @timeout_ns: of a sensor: the age at which its reading is stale
 * @lock: for the next two
 * @received: of a sensor: its bits in the newest frame
 * @received_ns: when that came, or 0
 * @read_ns: the same for the frame that was last read
 */
struct signal {
	struct hrpinn_port *port;
	struct list_head node;
	struct net *net;
	int ifindex;
	canid_t id;
	int shift;
	int bits;
	int size;
	bool big_endian;
	enum format format;
	u64 mask;
	struct signal *frame;
	bool sends;
	u64 data;
	s64 timeout_ns;
	spinlock_t lock;
	u64 received;
	u64 received_ns;
	u64 read_ns;
};

/* Taken under the RTNL, and held while a loop is ended. Reading and writing do without it. */
static DEFINE_MUTEX(signals_lock);
static LIST_HEAD(signals);

static u64 in_order(const struct signal *signal, u64 data)
{
	return signal->big_endian ? swab64(data) : data;
}

/* DBC counts bits from the lowest of byte 0, and starts a big-endian signal at its highest. */
static int place(struct signal *signal, int start, int size)
{
	struct hrpinn_port *port = signal->port;

	signal->shift = signal->big_endian ? (start ^ 56) - signal->bits + 1 : start;
	if (!signal->bits || signal->shift < 0 || signal->shift + signal->bits > 64)
		return hrpinn_port_refuse(port, -EINVAL, "the signal does not fit in 8 bytes");
	signal->mask = in_order(signal, GENMASK_ULL(signal->bits - 1, 0) << signal->shift);
	signal->size = DIV_ROUND_UP(fls64(signal->mask), 8);
	if (signal->size > size)
		return hrpinn_port_refuse(port, -EINVAL, "the signal does not fit in %d bytes",
					  size);
	if (port->role == HRPINN_PORT_OUTPUT)
		signal->size = size;
	port->is_float = signal->format == FLOAT;
	if (port->is_float && signal->bits != 32)
		return hrpinn_port_refuse(port, -EINVAL, "a float has 32 bits");
	port->high = BIT_ULL(signal->bits - (signal->format == SIGNED)) - 1;
	port->low = signal->format == SIGNED ? -port->high - 1 : 0;
	return 0;
}

static int read_settings(struct signal *signal)
{
	static const char *const formats[] = { "unsigned", "signed", "float", NULL };
	static const char *const orders[] = { "little", "big", NULL };
	static const char *const answers[] = { "no", "yes", NULL };
	struct hrpinn_port *port = signal->port;
	bool sends = port->role == HRPINN_PORT_OUTPUT;
	int id = hrpinn_port_number(port, "id", CAN_EFF_MASK, HRPINN_PORT_REQUIRED);
	int start = hrpinn_port_number(port, "start", 63, HRPINN_PORT_REQUIRED);
	int bits = hrpinn_port_number(port, "bits", 32, HRPINN_PORT_REQUIRED);
	int format = hrpinn_port_choice(port, "format", formats);
	int order = hrpinn_port_choice(port, "order", orders);
	int extended = hrpinn_port_choice(port, "extended", answers);
	int size = sends ? hrpinn_port_number(port, "bytes", CAN_MAX_DLEN, CAN_MAX_DLEN) :
			   CAN_MAX_DLEN;

	signal->timeout_ns = sends ? 0 : hrpinn_port_time(port, "timeout", 2 * port->period_ns);
	if ((id | start | bits | format | order | extended | size | signal->timeout_ns) < 0)
		return -EINVAL;
	signal->id = id | (extended || id > CAN_SFF_MASK ? CAN_EFF_FLAG : 0);
	signal->bits = bits;
	signal->format = format;
	signal->big_endian = order;
	return place(signal, start, size);
}

static int find_interface(struct signal *signal, const char *name)
{
	struct net_device *dev = __dev_get_by_name(signal->net, name);

	if (!dev || dev->type != ARPHRD_CAN)
		return hrpinn_port_refuse(signal->port, -ENODEV, "no CAN interface is called %s",
					  name);
	if (!netif_running(dev))
		return hrpinn_port_refuse(signal->port, -ENETDOWN, "%s is down", name);
	signal->ifindex = dev->ifindex;
	return 0;
}

/* The signals of a loop that have one identifier go out in one frame. */
static int join_frame(struct signal *signal)
{
	struct hrpinn_port *port = signal->port;
	struct signal *other;

	signal->frame = signal;
	signal->sends = true;
	list_for_each_entry(other, &signals, node) {
		if (!other->frame || other->net != signal->net ||
		    other->ifindex != signal->ifindex || other->id != signal->id)
			continue;
		if (other->port->dev != port->dev)
			return hrpinn_port_refuse(port, -EBUSY, "another loop sends that frame");
		if (other->mask & signal->mask || other->size != signal->size)
			return hrpinn_port_refuse(
				port, -EINVAL,
				"it overlaps %s, or gives their frame another length",
				other->port->signal);
		signal->frame = other->frame;
		other->sends = false;
	}
	return 0;
}

static canid_t id_mask(const struct signal *signal)
{
	return CAN_EFF_FLAG | CAN_RTR_FLAG |
	       (signal->id & CAN_EFF_FLAG ? CAN_EFF_MASK : CAN_SFF_MASK);
}

static void receive(struct sk_buff *skb, void *data)
{
	const struct can_frame *frame = (const struct can_frame *)skb->data;
	struct signal *signal = data;
	unsigned long flags;

	if (skb->dev->ifindex != signal->ifindex || skb->protocol != htons(ETH_P_CAN) ||
	    frame->len < signal->size)
		return;
	spin_lock_irqsave(&signal->lock, flags);
	signal->received = le64_to_cpup((const __le64 *)frame->data) & signal->mask;
	signal->received_ns = ktime_get_ns();
	spin_unlock_irqrestore(&signal->lock, flags);
}

static void stop_receiving(void *data)
{
	struct signal *signal = data;

	can_rx_unregister(signal->net, NULL, signal->id, id_mask(signal), receive, signal);
	synchronize_net();
}

static void forget(void *data)
{
	struct signal *signal = data;

	mutex_lock(&signals_lock);
	list_del(&signal->node);
	mutex_unlock(&signals_lock);
	put_net(signal->net);
}

/* Under the RTNL, so that the interface cannot go down between the look and the listing. */
static int enlist(struct signal *signal, const char *interface)
{
	int ret;

	rtnl_lock();
	mutex_lock(&signals_lock);
	ret = find_interface(signal, interface);
	if (!ret && signal->port->role == HRPINN_PORT_OUTPUT)
		ret = join_frame(signal);
	if (!ret) {
		get_net(signal->net);
		list_add_tail(&signal->node, &signals);
	}
	mutex_unlock(&signals_lock);
	rtnl_unlock();
	return ret ?: devm_add_action_or_reset(signal->port->dev, forget, signal);
}

static int signal_open(struct hrpinn_port *port)
{
	struct signal *signal = devm_kzalloc(port->dev, sizeof(*signal), GFP_KERNEL);
	const char *interface = hrpinn_port_text(port, "interface", NULL);
	int ret;

	if (!signal || IS_ERR(interface))
		return signal ? PTR_ERR(interface) : -ENOMEM;
	port->data = signal;
	/* Sending is not for hard interrupts. */
	port->sleeps = true;
	signal->port = port;
	signal->net = current->nsproxy->net_ns;
	spin_lock_init(&signal->lock);
	ret = read_settings(signal) ?: enlist(signal, interface);
	if (ret || port->role == HRPINN_PORT_OUTPUT)
		return ret;
	ret = can_rx_register(signal->net, NULL, signal->id, id_mask(signal), receive, signal,
			      "hrpinn", NULL);
	return ret ?: devm_add_action_or_reset(port->dev, stop_receiving, signal);
}

static int signal_read(struct hrpinn_port *port, s64 *value)
{
	struct signal *signal = port->data;
	u64 bits, received_ns;
	bool old;

	spin_lock_irq(&signal->lock);
	bits = in_order(signal, signal->received) >> signal->shift;
	received_ns = signal->received_ns;
	spin_unlock_irq(&signal->lock);

	if (!received_ns || ktime_get_ns() - received_ns > signal->timeout_ns)
		return -ESTALE;
	*value = signal->format == SIGNED ? sign_extend64(bits, signal->bits - 1) : bits;
	old = received_ns == signal->read_ns;
	signal->read_ns = received_ns;
	return old ? HRPINN_PORT_OLD : 0;
}

static int send_frame(const struct signal *signal)
{
	struct net_device *dev = dev_get_by_index(signal->net, signal->ifindex);
	struct can_frame *frame;
	struct sk_buff *skb;
	int ret = -ENOMEM;

	if (!dev)
		return -ENODEV;
	skb = alloc_can_skb(dev, &frame);
	if (skb) {
		frame->can_id = signal->id;
		frame->len = signal->size;
		*(__le64 *)frame->data = cpu_to_le64(signal->data);
		/* Looped back, so that candump shows it. */
		ret = can_send(skb, 1);
	}
	dev_put(dev);
	return ret;
}

static int signal_write(struct hrpinn_port *port, s64 value)
{
	struct signal *signal = port->data, *frame = signal->frame;

	frame->data &= ~signal->mask;
	frame->data |= in_order(signal, (u64)value << signal->shift) & signal->mask;
	return signal->sends ? send_frame(frame) : 0;
}

static struct hrpinn_port_kind kind = {
	.name = "can",
	.owner = THIS_MODULE,
	.open = signal_open,
	.read = signal_read,
	.write = signal_write,
};

/* An interface that is going down still takes the safe frames. */
static int interface_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct signal *signal;

	if (event != NETDEV_GOING_DOWN)
		return NOTIFY_DONE;
	mutex_lock(&signals_lock);
	list_for_each_entry(signal, &signals, node)
		if (net_eq(signal->net, dev_net(dev)) && signal->ifindex == dev->ifindex)
			hrpinn_port_lose(signal->port);
	mutex_unlock(&signals_lock);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = interface_event };

static int __init can_ports_init(void)
{
	int ret = register_netdevice_notifier(&notifier);

	if (ret)
		return ret;
	ret = hrpinn_port_register(&kind);
	if (ret)
		unregister_netdevice_notifier(&notifier);
	return ret;
}
module_init(can_ports_init);

static void __exit can_ports_exit(void)
{
	hrpinn_port_unregister(&kind);
	unregister_netdevice_notifier(&notifier);
}
module_exit(can_ports_exit);

MODULE_ALIAS("hrpinn-port-can");
MODULE_DESCRIPTION("Signals in CAN frames as ports of hrpinn's loops");
MODULE_LICENSE("Dual MIT/GPL");
