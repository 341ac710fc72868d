// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/math64.h>
#include <linux/moduleparam.h>
#include <linux/sched/signal.h>

#include "pace.h"
#include "section.h"

#define SPEED_SHIFT 16
/* The VisionFive 2's clock ticks this seldom, so a measurement may be this much short. */
#define TICK_NS 250
/* Its CPU may slow down by this factor between two sections. */
#define SLOWDOWN 4

static unsigned int section_us = 50;

static int section_us_set(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, 1, 1000);
}

static const struct kernel_param_ops section_us_ops = {
	.set = section_us_set,
	.get = param_get_uint,
};
module_param_cb(section_us, &section_us_ops, &section_us, 0644);
MODULE_PARM_DESC(section_us, "Longest stretch without preemption, 1 to 1000 us (default 50)");

u64 hrpinn_section_limit_ns(void)
{
	return READ_ONCE(section_us) * NSEC_PER_USEC;
}

static u64 speed_of(u64 spent, u64 ns)
{
	return div64_u64(spent << SPEED_SHIFT, ns + TICK_NS);
}

/* However fast the machine seems, no section costs more than the largest step may. */
static u32 budget_for(u64 speed, u64 ns, u64 spent)
{
	return spent < HRPINN_MAX_COST ? min(speed * ns >> SPEED_SHIFT, HRPINN_MAX_COST - spent) :
					 0;
}

/* A speed holds only while patches are missed no more often than when it was measured. */
static u64 misses_for(u32 budget, u64 spent, u64 misses)
{
	return misses && spent ? div64_u64(misses * budget, spent) : 0;
}

/*
 * The remembered speed may be stale, so it is trusted only for a part that
 * would still fit at the lowest clock. The rest is sized from how long that
 * part took, with an eighth kept in hand. A short job reads no clock here.
 */
static u64 fill_section(struct hrpinn_pace *pace, struct hrpinn_job *job, u64 start_ns)
{
	u64 target_ns = hrpinn_section_limit_ns() * 7 / 8;
	u32 budget = budget_for(pace->speed, target_ns / SLOWDOWN, 0);
	u64 misses = misses_for(budget, pace->spent, pace->misses), before = job->misses;
	u64 spent, elapsed_ns;

	spent = hrpinn_job_advance(job, budget, max_t(u64, misses, hrpinn_job_stride_misses(job)));
	if (hrpinn_job_done(job))
		return spent;

	elapsed_ns = ktime_get_ns() - start_ns;
	if (elapsed_ns >= target_ns)
		return spent;
	budget = budget_for(speed_of(spent, elapsed_ns), target_ns - elapsed_ns, spent);
	misses = misses_for(budget, spent, job->misses - before);
	if (budget >= hrpinn_job_stride(job))
		spent += hrpinn_job_advance(job, budget, misses);
	return spent;
}

static u64 fill_counted_section(struct hrpinn_pace *pace, struct hrpinn_job *job, u64 start_ns,
				struct hrpinn_ioc_report *report)
{
	u64 before[HRPINN_COUNTERS], after[HRPINN_COUNTERS];
	bool counted = hrpinn_counters_read(&pace->counters, before);
	u64 spent = fill_section(pace, job, start_ns);

	if (counted && hrpinn_counters_read(&pace->counters, after)) {
		report->cycles += after[HRPINN_CYCLES] - before[HRPINN_CYCLES];
		report->instructions += after[HRPINN_INSTRUCTIONS] - before[HRPINN_INSTRUCTIONS];
	} else {
		report->flags |= HRPINN_REPORT_UNCOUNTED;
	}
	return spent;
}

static void run_section(struct hrpinn_pace *pace, const struct hrpinn_program *program,
			struct hrpinn_job *job, struct hrpinn_ioc_report *report)
{
	u64 steps = job->steps_taken, misses = job->misses, spent, ns;
	struct hrpinn_section section;

	hrpinn_section_begin(&section, job->flags & HRPINN_PLAN_MASK_IRQS);
	if (job->flags & HRPINN_PLAN_COUNT_CYCLES)
		spent = fill_counted_section(pace, job, section.start_ns, report);
	else
		spent = fill_section(pace, job, section.start_ns);
	hrpinn_section_end(&section, program, job->steps_taken - steps);

	ns = section.end_ns - section.start_ns;
	pace->speed = speed_of(spent, ns);
	pace->spent = spent;
	pace->misses = job->misses - misses;
	if (!report->sections++)
		report->start_ns = section.start_ns;
	report->end_ns = section.end_ns;
	report->busy_ns += ns;
	report->max_section_ns = max(report->max_section_ns, ns);
}

int hrpinn_pace_run(struct hrpinn_pace *pace, const struct hrpinn_program *program,
		    struct hrpinn_job *job, struct hrpinn_ioc_report *report)
{
	do {
		if (!pace->rested) {
			cond_resched();
			/* Like poll(): a handler ends the call, a stop and continue does not. */
			if (signal_pending(current))
				return -ERESTARTNOHAND;
		}
		pace->rested = false;
		run_section(pace, program, job, report);
	} while (!hrpinn_job_done(job));
	return 0;
}

void hrpinn_pace_begin(struct hrpinn_pace *pace, u32 flags)
{
	pace->rested = true;
	if (flags & HRPINN_PLAN_COUNT_CYCLES)
		hrpinn_counters_start(&pace->counters);
}

void hrpinn_pace_end(struct hrpinn_pace *pace, u32 flags, struct hrpinn_ioc_report *report)
{
	if (flags & HRPINN_PLAN_COUNT_CYCLES)
		hrpinn_counters_stop(&pace->counters);
	if (report->flags & HRPINN_REPORT_UNCOUNTED) {
		report->cycles = 0;
		report->instructions = 0;
	}
}
