/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Programs without BTF read these records by offset, so fields are only ever
 * appended, and are ordered to need no padding. Stamps are CLOCK_MONOTONIC.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM hrpinn

#if !defined(HRPINN_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define HRPINN_TRACE_H

#include <linux/tracepoint.h>

#include "program.h"

/* clang-format off */

DECLARE_EVENT_CLASS(hrpinn_lifetime,
	TP_PROTO(const struct hrpinn_program *program),
	TP_ARGS(program),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u32, owner)
		__field(u32, size)
		__field(u32, cost)
	),
	TP_fast_assign(
		__entry->id = program->id;
		__entry->owner = __kuid_val(program->owner);
		__entry->size = program->header->size;
		__entry->cost = program->cost[HRPINN_ENTRY_STEP];
	),
	TP_printk("id=%u owner=%u size=%u cost=%u",
		  __entry->id, __entry->owner, __entry->size, __entry->cost)
);

DEFINE_EVENT(hrpinn_lifetime, hrpinn_load,
	TP_PROTO(const struct hrpinn_program *program),
	TP_ARGS(program)
);

/* The last reference is gone. */
DEFINE_EVENT(hrpinn_lifetime, hrpinn_unload,
	TP_PROTO(const struct hrpinn_program *program),
	TP_ARGS(program)
);

TRACE_EVENT(hrpinn_keep,
	TP_PROTO(const struct hrpinn_program *program),
	TP_ARGS(program),
	TP_STRUCT__entry(
		__field(u32, id)
		__array(char, name, HRPINN_NAME_SIZE)
	),
	TP_fast_assign(
		__entry->id = program->id;
		memcpy(__entry->name, program->name, HRPINN_NAME_SIZE);
	),
	TP_printk("id=%u name=%s", __entry->id, __entry->name)
);

/*
 * Fires on the section's CPU just after @end_ns, before preemption resumes. With
 * @interrupt, the current task is only the one that the section interrupted.
 */
TRACE_EVENT(hrpinn_section,
	TP_PROTO(const struct hrpinn_program *program, u32 steps, u64 start_ns, u64 end_ns),
	TP_ARGS(program, steps, start_ns, end_ns),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u32, steps)
		__field(u64, start_ns)
		__field(u64, end_ns)
		__field(u32, interrupt)
	),
	TP_fast_assign(
		__entry->id = program->id;
		__entry->steps = steps;
		__entry->start_ns = start_ns;
		__entry->end_ns = end_ns;
		__entry->interrupt = !in_task();
	),
	TP_printk("id=%u steps=%u start_ns=%llu end_ns=%llu ns=%llu interrupt=%u",
		  __entry->id, __entry->steps, __entry->start_ns, __entry->end_ns,
		  __entry->end_ns - __entry->start_ns, __entry->interrupt)
);

/* A rollout or a batch has ended. */
TRACE_EVENT(hrpinn_rollout,
	TP_PROTO(const struct hrpinn_program *program, u32 error,
		 const struct hrpinn_ioc_report *report),
	TP_ARGS(program, error, report),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u32, error)
		__field(u64, steps)
		__field(u64, sections)
		__field(u64, start_ns)
		__field(u64, end_ns)
		__field(u64, busy_ns)
		__field(u64, trajectories)
	),
	TP_fast_assign(
		__entry->id = program->id;
		__entry->error = error;
		__entry->steps = report->steps;
		__entry->sections = report->sections;
		__entry->start_ns = report->start_ns;
		__entry->end_ns = report->end_ns;
		__entry->busy_ns = report->busy_ns;
		__entry->trajectories = report->trajectories;
	),
	TP_printk("id=%u error=%u steps=%llu sections=%llu busy_ns=%llu trajectories=%llu",
		  __entry->id, __entry->error, __entry->steps, __entry->sections,
		  __entry->busy_ns, __entry->trajectories)
);

TRACE_EVENT(hrpinn_fault,
	TP_PROTO(const struct hrpinn_program *program, u32 error, u64 steps),
	TP_ARGS(program, error, steps),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u32, error)
		__field(u64, steps)
	),
	TP_fast_assign(
		__entry->id = program->id;
		__entry->error = error;
		__entry->steps = steps;
	),
	TP_printk("id=%u error=%u steps=%llu", __entry->id, __entry->error, __entry->steps)
);

#endif /* HRPINN_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH module
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
