/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts jobs into sections that fit the parameter section_us. */
#ifndef HRPINN_PACE_H
#define HRPINN_PACE_H

#include "counters.h"
#include "engine/job.h"
#include "program.h"

/**
 * struct hrpinn_pace - what sections need to remember; starts zeroed
 * @speed: cost spent in 65536 ns, as last measured
 * @spent: in the last section
 * @misses: of patches, in that section
 * @counters: of cycles and instructions
 * @rested: the present call has run no section yet
 */
struct hrpinn_pace {
	u64 speed;
	u64 spent;
	u64 misses;
	struct hrpinn_counters counters;
	bool rested;
};

/* The parameter section_us. */
u64 hrpinn_section_limit_ns(void);

/* These enclose one call, under its HRPINN_PLAN_* @flags. */
void hrpinn_pace_begin(struct hrpinn_pace *pace, u32 flags);
void hrpinn_pace_end(struct hrpinn_pace *pace, u32 flags, struct hrpinn_ioc_report *report);

/*
 * Runs a started @job, and adds its sections, times and counters to @report.
 * Gives 0 when it is done, or -ERESTARTNOHAND if a signal came first.
 */
int hrpinn_pace_run(struct hrpinn_pace *pace, const struct hrpinn_program *program,
		    struct hrpinn_job *job, struct hrpinn_ioc_report *report);

#endif /* HRPINN_PACE_H */
