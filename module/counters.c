// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/perf_event.h>
#include <linux/pid.h>
#include <linux/sched.h>

#include "counters.h"

static struct perf_event *counter_create(u64 config)
{
	/* No mode is excluded: the U74 cannot tell them apart, and refuses to try. */
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = config,
		.pinned = 1,
		.disabled = 1,
	};
	struct perf_event *event = perf_event_create_kernel_counter(&attr, -1, current, NULL, NULL);

	return IS_ERR(event) ? NULL : event;
}

void hrpinn_counters_release(struct hrpinn_counters *counters)
{
	int i;

	for (i = 0; i < HRPINN_COUNTERS; i++) {
		if (counters->events[i])
			perf_event_release_kernel(counters->events[i]);
	}
	put_pid(counters->task);
	*counters = (struct hrpinn_counters){};
}

void hrpinn_counters_start(struct hrpinn_counters *counters)
{
	int i;

	if (counters->task != task_pid(current)) {
		hrpinn_counters_release(counters);
		counters->events[HRPINN_CYCLES] = counter_create(PERF_COUNT_HW_CPU_CYCLES);
		counters->events[HRPINN_INSTRUCTIONS] = counter_create(PERF_COUNT_HW_INSTRUCTIONS);
		if (!counters->events[HRPINN_CYCLES] || !counters->events[HRPINN_INSTRUCTIONS]) {
			hrpinn_counters_release(counters);
			return;
		}
		counters->task = get_pid(task_pid(current));
	}
	for (i = 0; i < HRPINN_COUNTERS; i++)
		perf_event_enable(counters->events[i]);
}

void hrpinn_counters_stop(struct hrpinn_counters *counters)
{
	int i;

	for (i = 0; counters->task && i < HRPINN_COUNTERS; i++)
		perf_event_disable(counters->events[i]);
}

/* perf_event_read_local() does the same, but is not exported. */
bool hrpinn_counters_read(struct hrpinn_counters *counters, u64 values[HRPINN_COUNTERS])
{
	unsigned long flags;
	int i;

	if (!counters->task)
		return false;

	local_irq_save(flags);
	for (i = 0; i < HRPINN_COUNTERS; i++) {
		struct perf_event *event = counters->events[i];

		if (event->state != PERF_EVENT_STATE_ACTIVE || event->oncpu != smp_processor_id())
			break;
		event->pmu->read(event);
		values[i] = local64_read(&event->count);
	}
	local_irq_restore(flags);
	return i == HRPINN_COUNTERS;
}
