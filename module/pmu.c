// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * perf schedules these events in and out with their task, or once for a CPU.
 * Whatever is on a CPU's list therefore wants to count what happens there now,
 * except that an interrupt's work is not that of the task or cgroup it lands in.
 */
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/perf_event.h>

#include "pmu.h"

DEFINE_STATIC_KEY_FALSE(hrpinn_pmu_in_use);

/* Touched only by its own CPU, with interrupts masked. */
static DEFINE_PER_CPU(struct hlist_head, scheduled);

static bool counts_whole_cpu(const struct perf_event *event)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return false;
#endif
	return !(event->attach_state & PERF_ATTACH_TASK);
}

void hrpinn_pmu_add(u32 id, enum hrpinn_event kind, u64 count)
{
	struct perf_event *event;
	unsigned long flags;

	local_irq_save(flags);
	hlist_for_each_entry(event, this_cpu_ptr(&scheduled), hlist_entry) {
		if (event->attr.config != kind || event->hw.state & PERF_HES_STOPPED)
			continue;
		if (!in_task() && !counts_whole_cpu(event))
			continue;
		if (!event->attr.config1 || event->attr.config1 == id)
			local64_add(count, &event->count);
	}
	local_irq_restore(flags);
}

static void event_destroy(struct perf_event *event)
{
	static_branch_dec(&hrpinn_pmu_in_use);
}

/*
 * The exclude flags are ignored: perf sets exclude_kernel for an unprivileged
 * user, and these events count nothing but the task's own requests.
 */
static int event_init(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (event->attr.config >= HRPINN_EVENTS || event->attr.config1 > U32_MAX)
		return -EINVAL;
	if (is_sampling_event(event) || has_branch_stack(event))
		return -EOPNOTSUPP;

	/* A child's event pins its parent, and is made under locks that CPU hotplug also takes. */
	if (!event->parent) {
		static_branch_inc(&hrpinn_pmu_in_use);
		event->destroy = event_destroy;
	}
	return 0;
}

static void event_start(struct perf_event *event, int flags)
{
	event->hw.state = 0;
}

static void event_stop(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

static int event_add(struct perf_event *event, int flags)
{
	event->hw.state = flags & PERF_EF_START ? 0 : PERF_HES_STOPPED | PERF_HES_UPTODATE;
	hlist_add_head(&event->hlist_entry, this_cpu_ptr(&scheduled));
	return 0;
}

static void event_del(struct perf_event *event, int flags)
{
	hlist_del_init(&event->hlist_entry);
}

/* The count is always up to date. */
static void event_read(struct perf_event *event)
{
}

static ssize_t alias_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "event=%llu\n",
			  container_of(attr, struct perf_pmu_events_attr, attr)->id);
}

static struct attribute *events[] = {
	PMU_EVENT_ATTR_ID(steps, alias_show, HRPINN_EVENT_STEPS),
	PMU_EVENT_ATTR_ID(rollouts, alias_show, HRPINN_EVENT_ROLLOUTS),
	PMU_EVENT_ATTR_ID(sections, alias_show, HRPINN_EVENT_SECTIONS),
	PMU_EVENT_ATTR_ID(busy_ns, alias_show, HRPINN_EVENT_BUSY_NS),
	PMU_EVENT_ATTR_ID(faults, alias_show, HRPINN_EVENT_FAULTS),
	PMU_EVENT_ATTR_ID(deadline_misses, alias_show, HRPINN_EVENT_DEADLINE_MISSES),
	PMU_EVENT_ATTR_ID(out_of_range, alias_show, HRPINN_EVENT_OUT_OF_RANGE),
	NULL,
};

PMU_FORMAT_ATTR(event, "config:0-7");
PMU_FORMAT_ATTR(program, "config1:0-31");

static struct attribute *formats[] = {
	&format_attr_event.attr,
	&format_attr_program.attr,
	NULL,
};

static const struct attribute_group events_group = { .name = "events", .attrs = events };
static const struct attribute_group formats_group = { .name = "format", .attrs = formats };
static const struct attribute_group *groups[] = { &events_group, &formats_group, NULL };

static struct pmu pmu = {
	.module = THIS_MODULE,
	.attr_groups = groups,
	.capabilities = PERF_PMU_CAP_NO_INTERRUPT,
	.task_ctx_nr = perf_sw_context,
	.event_init = event_init,
	.add = event_add,
	.del = event_del,
	.start = event_start,
	.stop = event_stop,
	.read = event_read,
};

int hrpinn_pmu_register(void)
{
	return perf_pmu_register(&pmu, "hrpinn", -1);
}

void hrpinn_pmu_unregister(void)
{
	perf_pmu_unregister(&pmu);
}
