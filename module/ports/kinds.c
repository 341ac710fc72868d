// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The kinds of port that drivers have offered. */
#include <linux/kmod.h>
#include <linux/module.h>
#include <linux/mutex.h>

#include "ports.h"

/* Held across a kind's open(), so that a kind which has been unregistered opens nothing more. */
static DEFINE_MUTEX(kinds_lock);
static LIST_HEAD(kinds);

static struct hrpinn_port_kind *find_kind(const char *name)
{
	struct hrpinn_port_kind *kind;

	lockdep_assert_held(&kinds_lock);
	list_for_each_entry(kind, &kinds, node)
		if (!strcmp(kind->name, name))
			return kind;
	return NULL;
}

int hrpinn_port_register(struct hrpinn_port_kind *kind)
{
	int ret = 0;

	mutex_lock(&kinds_lock);
	if (find_kind(kind->name))
		ret = -EEXIST;
	else
		list_add_tail(&kind->node, &kinds);
	mutex_unlock(&kinds_lock);
	return ret;
}
EXPORT_SYMBOL_GPL(hrpinn_port_register);

void hrpinn_port_unregister(struct hrpinn_port_kind *kind)
{
	mutex_lock(&kinds_lock);
	list_del(&kind->node);
	mutex_unlock(&kinds_lock);
}
EXPORT_SYMBOL_GPL(hrpinn_port_unregister);

void hrpinn_port_load_kind(const char *name)
{
	bool known;

	mutex_lock(&kinds_lock);
	known = find_kind(name);
	mutex_unlock(&kinds_lock);
	if (!known)
		request_module("hrpinn-port-%s", name);
}

static int refuse_kind(struct hrpinn_binding *binding)
{
	char list[HRPINN_CAUSE_SIZE] = "";
	struct hrpinn_port_kind *kind;
	int length = 0;

	list_for_each_entry(kind, &kinds, node)
		length += scnprintf(list + length, sizeof(list) - length, " %s", kind->name);
	return hrpinn_port_refuse(
		&binding->port, -ENODEV,
		"no loaded module, such as hrpinn_%s, offers that kind; there are:%s",
		binding->spec.kind, length ? list : " none");
}

static void unpin(void *module)
{
	module_put(module);
}

static int open_as(struct hrpinn_binding *binding, struct hrpinn_port_kind *kind)
{
	static const char *const roles[] = { "an input", "a measurement", "an output",
					     "a trigger" };
	const bool able[] = { kind->read, kind->read, kind->write, kind->triggers };
	struct hrpinn_port *port = &binding->port;

	if (!able[port->role])
		return hrpinn_port_refuse(port, -EINVAL, "%s cannot be %s", kind->name,
					  roles[port->role]);
	if (!try_module_get(kind->owner))
		return -ENODEV;
	binding->kind = kind;
	port->high = 1;
	port->unit = 1;
	return devm_add_action_or_reset(port->dev, unpin, kind->owner) ?: kind->open(port);
}

int hrpinn_port_open(struct hrpinn_binding *binding)
{
	struct hrpinn_port_kind *kind;
	int ret;

	mutex_lock(&kinds_lock);
	kind = find_kind(binding->spec.kind);
	ret = kind ? open_as(binding, kind) : refuse_kind(binding);
	mutex_unlock(&kinds_lock);
	return ret;
}
