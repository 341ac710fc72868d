/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a loop does in each period, apart from sleeping, reading the clock, ports and
 * arithmetic. The kernel's interrupt, its thread and the library's thread all run
 *
 *	while (sleep until period->deadline_ns) {
 *		if (!hrpinn_period_begin(period, now))
 *			break;
 *		hrpinn_period_step(period), or its three parts with the ports in between;
 *		if (!hrpinn_period_finish(period, now))
 *			break;
 *	}
 *	hrpinn_period_end(period, why it was woken early);
 *
 * period.c is built without floating point. Only hrpinn_period_init() and the step need it.
 */
#ifndef HRPINN_PERIOD_H
#define HRPINN_PERIOD_H

#include "observer.h"
#include "ring.h"

/**
 * struct hrpinn_change - what takes effect between two periods
 * @stepper: to go on with, after hrpinn_period_prepare_swap(); or NULL
 * @settings: checked against the program that will run
 * @count: of them
 * @done: stored with release once the period has finished with all of this
 */
struct hrpinn_change {
	struct hrpinn_stepper *stepper;
	const struct hrpinn_setting *settings;
	__u32 count;
	bool done;
};

/**
 * struct hrpinn_period - a loop's private state
 * @config: borrowed; what hrpinn_period_configure() accepted
 * @options: likewise
 * @shared: the mapping, which is untrusted
 * @samples: the ring of samples in it
 * @rows: the ring of rows
 * @stepper: in use
 * @offer: set by another thread, and taken at the start of a period
 * @deadline_ns: of period @number
 * @number: of the next period to serve, or the one being served
 * @steps: rows published
 * @sample: the number of @reading
 * @model_ns: as in &struct hrpinn_loop_row
 * @wake_ns: likewise
 * @misses: periods served late or not at all, since the caller last cleared this
 * @stale: periods since there was a new sample
 * @beat: the heartbeat as last seen
 * @beat_ns: when it last changed
 * @swaps: programs taken
 * @flags: HRPINN_ROW_* of the present row, or between periods of the last
 * @write_ns: as in &struct hrpinn_loop_row; for the caller to set
 * @sample_values: in a sample
 * @row_values: in a row
 * @buckets: where the last wake-up, step and write were counted
 * @doubles: HRPINN_OPTION_DOUBLES
 * @takes_samples: some input or measurement comes from the ring; the caller may clear it
 * @writes: there are actuators; for the caller to set
 * @triggered: edges give the deadlines
 * @fresh: @incoming is this period's sample
 * @was_late: the row before the present one was late
 * @end: why the loop is to end; hrpinn_period_end() publishes it
 * @observer: the model's state
 * @reading: the sample in use
 * @incoming: a sample as the ring had it
 * @columns: the states that a row shows
 */
struct hrpinn_period {
	const struct hrpinn_loop_config *config;
	const struct hrpinn_loop_options *options;
	struct hrpinn_loop_shared *shared;
	struct hrpinn_ring samples, rows;
	struct hrpinn_stepper *stepper;
	struct hrpinn_change *offer;
	__u64 deadline_ns, number, steps, sample, model_ns, wake_ns, misses, stale, beat, beat_ns;
	__u32 swaps, flags, write_ns, sample_values, row_values;
	__u8 buckets[3];
	bool doubles, takes_samples, writes, triggered, fresh, was_late;
	enum hrpinn_loop_end end;
	struct hrpinn_observer observer;
	struct hrpinn_reading reading;
	union {
		float floats[HRPINN_MAX_READING];
		double doubles[HRPINN_MAX_READING];
	} incoming;
	struct hrpinn_signal columns[HRPINN_MAX_STATES];
};

/*
 * Those that take a @cause return 0, or a negative errno and static text there. This one fills
 * in the defaults, and @layout; it leaves the CPU, priority and context to its caller.
 */
int hrpinn_period_configure(struct hrpinn_loop_config *config, struct hrpinn_loop_options *options,
			    const struct hrpinn_header *program, struct hrpinn_loop_layout *layout,
			    const char **cause);

void hrpinn_period_rings(const struct hrpinn_loop_config *config,
			 const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			 struct hrpinn_ring *samples, struct hrpinn_ring *rows);

/* @period and @shared start as zeros. */
void hrpinn_period_init(struct hrpinn_period *period, const struct hrpinn_loop_config *config,
			const struct hrpinn_loop_options *options,
			const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			struct hrpinn_stepper *stepper);
/* Replaces the configuration's start. Either array may be NULL. */
int hrpinn_period_set_start(struct hrpinn_period *period, const double *state, const double *inputs,
			    const char **cause);
void hrpinn_period_start(struct hrpinn_period *period, __u64 start_ns, __u64 now_ns);

/* Checks that @stepper can follow the program @old, and matches their states. */
int hrpinn_period_prepare_swap(const struct hrpinn_period *period, const struct hrpinn_header *old,
			       struct hrpinn_stepper *stepper, __u32 flags, const char **cause);
/* The state that @stepper would go on from. While periods run, it may be a mix of two. */
void hrpinn_period_carry_state(const struct hrpinn_period *period,
			       const struct hrpinn_stepper *stepper, double *state);
/* Before the start, in place of an offer. */
void hrpinn_period_apply(struct hrpinn_period *period, const struct hrpinn_change *change);

/* Makes the next period due at an edge, after @missed others. May set @period->end. */
void hrpinn_period_trigger(struct hrpinn_period *period, __u64 edge_ns, __u64 missed);

/* Both return whether to go on. */
bool hrpinn_period_begin(struct hrpinn_period *period, __u64 now_ns);
bool hrpinn_period_finish(struct hrpinn_period *period, __u64 now_ns);

/* The first part of a step: brings @period->reading up to date. */
static inline void hrpinn_period_load(struct hrpinn_period *period)
{
	double *values = period->reading.values;

	if (period->fresh && period->doubles)
		hrpinn_ring_copy_doubles(values, period->incoming.doubles, period->sample_values);
	else if (period->fresh)
		hrpinn_widen(values, period->incoming.floats, period->sample_values);
	else if (period->observer.has_optional)
		hrpinn_observer_forget(period->stepper->program, &period->reading);
}

/* The second and third do nothing once there is an end. */
static inline void hrpinn_period_respond(struct hrpinn_period *period)
{
	if (!period->end)
		period->end = hrpinn_observer_respond(&period->observer, period->stepper,
						      &period->reading);
}

static inline void hrpinn_period_predict(struct hrpinn_period *period)
{
	if (!period->end)
		period->end = hrpinn_observer_predict(&period->observer, period->stepper,
						      &period->reading);
}

static inline void hrpinn_period_step(struct hrpinn_period *period)
{
	hrpinn_period_load(period);
	hrpinn_period_respond(period);
	hrpinn_period_predict(period);
}

/* Whether this period's alarm is to end the loop. */
static inline bool hrpinn_period_is_alarmed(const struct hrpinn_period *period)
{
	return period->observer.flags & HRPINN_ROW_ALARM &&
	       period->options->flags & HRPINN_OPTION_STOP_ON_ALARM;
}

/* Publishes the end: the period's own if it has one, or else @end. */
void hrpinn_period_end(struct hrpinn_period *period, enum hrpinn_loop_end end);

/* The positive errno that stands for a fault; 0 for any other @end. */
int hrpinn_period_errno(__u32 end);

#endif /* HRPINN_PERIOD_H */
