/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The perf PMU "hrpinn". While no event is open, counting costs one skipped branch. */
#ifndef HRPINN_PMU_H
#define HRPINN_PMU_H

#include <linux/jump_label.h>

#include "program.h"

/* The values of "event" in perf's syntax. */
enum hrpinn_event {
	HRPINN_EVENT_STEPS,
	HRPINN_EVENT_ROLLOUTS,
	HRPINN_EVENT_SECTIONS,
	HRPINN_EVENT_BUSY_NS,
	HRPINN_EVENT_FAULTS,
	HRPINN_EVENT_DEADLINE_MISSES,
	HRPINN_EVENT_OUT_OF_RANGE,
	HRPINN_EVENTS
};

DECLARE_STATIC_KEY_FALSE(hrpinn_pmu_in_use);

int hrpinn_pmu_register(void);
void hrpinn_pmu_unregister(void);
void hrpinn_pmu_add(u32 id, enum hrpinn_event event, u64 count);

/* Credits the CPU and, outside an interrupt, the current task. Never sleeps. */
static __always_inline void hrpinn_count(const struct hrpinn_program *program,
					 enum hrpinn_event event, u64 count)
{
	if (static_branch_unlikely(&hrpinn_pmu_in_use))
		hrpinn_pmu_add(program->id, event, count);
}

#endif /* HRPINN_PMU_H */
