/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A section is the only place where the module may use floating point, which
 * includes running a machine. Nothing inside one may allocate, copy from or to
 * userspace, sleep or print. An ordinary section needs a task with interrupts on.
 * A nested one may interrupt anything, another section included.
 */
#ifndef HRPINN_SECTION_H
#define HRPINN_SECTION_H

#include <linux/irqflags.h>
#include <linux/timekeeping.h>

#include "compat.h"
#include "fpu.h"
#include "pmu.h"
#include "trace.h"

/* Lives on the stack. The stamps are CLOCK_MONOTONIC. */
struct hrpinn_section {
	u64 start_ns;
	u64 end_ns;
	bool timed;
	bool mask_irqs;
	struct hrpinn_fpu fpu;
};

/*
 * The order is arm64's: its kernel_fpu_begin() leaves preemption on, and must
 * not be called with interrupts masked.
 */
static __always_inline void hrpinn_section_enter(struct hrpinn_section *section, bool mask_irqs,
						 bool timed)
{
	hrpinn_fpu_begin(&section->fpu);
	preempt_disable();
	section->timed = timed;
	section->mask_irqs = mask_irqs;
	if (mask_irqs)
		local_irq_disable();
	if (timed)
		section->start_ns = ktime_get_ns();
}

static __always_inline void hrpinn_section_begin(struct hrpinn_section *section, bool mask_irqs)
{
	hrpinn_section_enter(section, mask_irqs, true);
}

/* The board's clock is slow to read, so a brief section takes stamps only if someone watches. */
static __always_inline bool hrpinn_section_watched(void)
{
	return static_branch_unlikely(&hrpinn_pmu_in_use) || trace_hrpinn_section_enabled();
}

static __always_inline void hrpinn_section_begin_brief(struct hrpinn_section *section, bool wanted)
{
	hrpinn_section_enter(section, false, wanted || hrpinn_section_watched());
}

static __always_inline void hrpinn_section_count(const struct hrpinn_section *section,
						 const struct hrpinn_program *program, u32 steps)
{
	hrpinn_count(program, HRPINN_EVENT_STEPS, steps);
	hrpinn_count(program, HRPINN_EVENT_SECTIONS, 1);
	hrpinn_count(program, HRPINN_EVENT_BUSY_NS, section->end_ns - section->start_ns);
	trace_hrpinn_section(program, steps, section->start_ns, section->end_ns);
}

/* Counts and traces the section and its @steps, on the CPU where it ran. */
static __always_inline void hrpinn_section_end(struct hrpinn_section *section,
					       const struct hrpinn_program *program, u32 steps)
{
	bool timed = section->timed;

	if (timed)
		section->end_ns = ktime_get_ns();
	if (section->mask_irqs)
		local_irq_enable();
	if (timed)
		hrpinn_section_count(section, program, steps);
	preempt_enable();
	hrpinn_fpu_end(&section->fpu);
}

/* Needs hrpinn_fpu_can_nest(). @saved keeps the registers of whatever was interrupted. */
static __always_inline void hrpinn_section_begin_nested(struct hrpinn_section *section,
							struct hrpinn_fpu_area *saved, bool timed)
{
	preempt_disable();
	section->timed = timed;
	if (timed)
		section->start_ns = ktime_get_ns();
	hrpinn_fpu_save(saved);
}

static __always_inline void hrpinn_section_end_nested(struct hrpinn_section *section,
						      struct hrpinn_fpu_area *saved,
						      const struct hrpinn_program *program,
						      u32 steps)
{
	hrpinn_fpu_restore(saved);
	if (section->timed) {
		section->end_ns = ktime_get_ns();
		hrpinn_section_count(section, program, steps);
	}
	preempt_enable();
}

/* Counts and traces a fault: @error is a positive errno, @steps those completed before it. */
static inline void hrpinn_note_fault(const struct hrpinn_program *program, u32 error, u64 steps)
{
	hrpinn_count(program, HRPINN_EVENT_FAULTS, 1);
	trace_hrpinn_fault(program, error, steps);
}

#endif /* HRPINN_SECTION_H */
