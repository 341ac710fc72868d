/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The cycle: what a loop does in each period, apart from sleeping, reading the
 * clock and arithmetic. The kernel's thread and the library's both run
 *
 *	while (sleep until cycle->deadline_ns) {
 *		if (!hrpinn_period_begin(cycle, now))
 *			break;
 *		hrpinn_period_step(cycle), with the floating-point unit;
 *		if (!hrpinn_period_finish(cycle, now))
 *			break;
 *	}
 *	hrpinn_period_end(cycle, why it was woken early);
 *
 * cycle.c is integer code, and is built without floating point.
 */
#ifndef HRPINN_PERIOD_H
#define HRPINN_PERIOD_H

#include "observer.h"
#include "ring.h"

/* A program and a machine for it, both of which the cycle only borrows. */
struct hrpinn_stepper {
	const struct hrpinn_header *program;
	struct hrpinn_machine *machine;
};

/**
 * struct hrpinn_period - a loop's private state
 * @config: borrowed; what hrpinn_period_configure() accepted
 * @shared: the mapping, which is untrusted
 * @samples: the ring of samples in it
 * @rows: the ring of rows
 * @stepper: in use
 * @offer: set by another thread, and taken as @stepper at the start of a period
 * @deadline_ns: of @period
 * @period: the next to serve, or the one being served
 * @steps: rows published
 * @sample: the number of @reading
 * @model_ns: as in &struct hrpinn_loop_row
 * @wake_ns: likewise
 * @misses: periods served late or not at all
 * @stale: periods since there was a new sample
 * @swaps: offers taken
 * @flags: HRPINN_ROW_* of the present row, or between periods of the last
 * @was_late: the row before the present one was late
 * @end: why the loop is to end; hrpinn_period_end() publishes it
 * @reading: the sample in use
 * @incoming: a sample that is not yet known to be whole
 * @observer: the model's state
 */
struct hrpinn_period {
	const struct hrpinn_loop_config *config;
	struct hrpinn_loop_shared *shared;
	struct hrpinn_ring samples, rows;
	struct hrpinn_stepper *stepper, *offer;
	__u64 deadline_ns, period, steps, sample, model_ns, wake_ns, misses, stale;
	__u32 swaps, flags;
	bool was_late;
	enum hrpinn_loop_end end;
	struct hrpinn_reading reading;
	float incoming[HRPINN_LOOP_MAX_INPUTS + HRPINN_LOOP_MAX_MEASUREMENTS];
	struct hrpinn_observer observer;
};

/*
 * These two return 0, or a negative errno and static text in @cause. The first fills
 * in the defaults of @config, and @layout; it leaves the CPU and priority to its caller.
 */
int hrpinn_period_configure(struct hrpinn_loop_config *config, const struct hrpinn_header *program,
			    struct hrpinn_loop_layout *layout, const char **cause);
int hrpinn_period_check_swap(const struct hrpinn_header *old, const struct hrpinn_header *program,
			     __u32 flags, const char **cause);

void hrpinn_period_rings(const struct hrpinn_loop_config *config,
			 const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			 struct hrpinn_ring *samples, struct hrpinn_ring *rows);

/* @cycle and @shared start as zeros. */
void hrpinn_period_init(struct hrpinn_period *cycle, const struct hrpinn_loop_config *config,
			const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			struct hrpinn_stepper *stepper);
/* Readies a zeroed observer for its first step. */
void hrpinn_period_init_observer(struct hrpinn_observer *observer,
				 const struct hrpinn_loop_config *config);
void hrpinn_period_start(struct hrpinn_period *cycle, __u64 start_ns, __u64 now_ns);

/* Both return whether to go on. */
bool hrpinn_period_begin(struct hrpinn_period *cycle, __u64 now_ns);
bool hrpinn_period_finish(struct hrpinn_period *cycle, __u64 now_ns);

static inline void hrpinn_period_step(struct hrpinn_period *cycle)
{
	cycle->end = hrpinn_observer_step(&cycle->observer, cycle->stepper->program,
					  cycle->stepper->machine, &cycle->reading);
}

/* Publishes the end: the cycle's own if it has one, or else @end. */
void hrpinn_period_end(struct hrpinn_period *cycle, enum hrpinn_loop_end end);

/* The positive errno that stands for a fault; 0 for any other @end. */
int hrpinn_period_errno(__u32 end);

#endif /* HRPINN_PERIOD_H */
