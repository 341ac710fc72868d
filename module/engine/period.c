// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/errno.h>

#include "period.h"

void hrpinn_period_rings(const struct hrpinn_loop_config *config,
			 const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			 struct hrpinn_ring *samples, struct hrpinn_ring *rows)
{
	samples->slots = (char *)shared + layout->samples;
	samples->count = &shared->samples_written;
	samples->size = layout->sample_size;
	samples->mask = config->sample_slots - 1;
	rows->slots = (char *)shared + layout->rows;
	rows->count = &shared->rows_written;
	rows->size = layout->row_size;
	rows->mask = config->row_slots - 1;
}

static __u32 at_most(__u32 count, __u32 limit)
{
	return count < limit ? count : limit;
}

void hrpinn_period_init(struct hrpinn_period *period, const struct hrpinn_loop_config *config,
			const struct hrpinn_loop_options *options,
			const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			struct hrpinn_stepper *stepper)
{
	const struct hrpinn_header *program = stepper->program;
	struct hrpinn_observer *observer = &period->observer;
	__u32 inputs = at_most(program->inputs, HRPINN_LOOP_MAX_INPUTS), i;

	period->config = config;
	period->options = options;
	period->shared = shared;
	period->stepper = stepper;
	period->number = 1;
	period->sample_values = program->inputs + config->observer.measurements;
	period->row_values = program->states + program->outputs + config->observer.measurements;
	period->takes_samples = period->sample_values;
	period->doubles = options->flags & HRPINN_OPTION_DOUBLES;
	hrpinn_period_rings(config, layout, shared, &period->samples, &period->rows);
	for (i = 0; i < program->states; i++) {
		period->columns[i] = hrpinn_signals(program)[i];
		stepper->shown[i] = i;
		stepper->source[i] = i;
	}

	hrpinn_observer_init(observer, &config->observer, program,
			     options->flags & HRPINN_OPTION_OUTPUTS_FIRST);
	hrpinn_ring_copy_doubles(observer->state, config->state, HRPINN_LOOP_MAX_STATES);
	hrpinn_widen(observer->last.values, config->inputs, inputs);
	hrpinn_widen(period->reading.values, config->inputs, inputs);
}

void hrpinn_period_start(struct hrpinn_period *period, __u64 start_ns, __u64 now_ns)
{
	period->deadline_ns = start_ns ? start_ns : now_ns + period->config->period_ns;
	WRITE_ONCE(period->shared->start_ns, period->deadline_ns);
}

void hrpinn_period_carry_state(const struct hrpinn_period *period,
			       const struct hrpinn_stepper *stepper, double *state)
{
	__u32 i;

	hrpinn_machine_start_state(stepper->machine, state);
	for (i = 0; i < stepper->program->states; i++)
		if (stepper->source[i] != HRPINN_NO_STATE)
			hrpinn_ring_copy_doubles(&state[i],
						 &period->observer.state[stepper->source[i]], 1);
}

void hrpinn_period_apply(struct hrpinn_period *period, const struct hrpinn_change *change)
{
	struct hrpinn_stepper *stepper = change->stepper ?: period->stepper;
	struct hrpinn_observer *observer = &period->observer;

	if (change->stepper)
		hrpinn_machine_carry_over(stepper->machine, period->stepper->machine);
	hrpinn_machine_tune(stepper->machine, change->settings, change->count);
	observer->predicted = false;
	if (!change->stepper)
		return;
	hrpinn_period_carry_state(period, stepper, observer->next);
	hrpinn_ring_copy_doubles(observer->state, observer->next, stepper->program->states);
	period->stepper = stepper;
	period->swaps++;
}

static OUT_OF_LINE void take_offer(struct hrpinn_period *period)
{
	/* The offerer may withdraw it in the same way, so exactly one of us gets it. */
	struct hrpinn_change *offer = xchg(&period->offer, NULL);

	if (!offer)
		return;
	hrpinn_period_apply(period, offer);
	/* The offerer may then free it, and the old program. */
	smp_store_release(&offer->done, true);
}

/* The counts are the controller's to read, and to spoil; nothing here depends on them. */
static void add(__u64 *count, __u64 amount)
{
	WRITE_ONCE(*count, READ_ONCE(*count) + amount);
}

static void skip(struct hrpinn_period *period, __u64 periods)
{
	period->number += periods;
	period->deadline_ns += periods * period->config->period_ns;
	period->misses += periods;
	add(&period->shared->stats.skipped, periods);
}

static bool halt(struct hrpinn_period *period, enum hrpinn_loop_end end)
{
	period->end = end;
	return false;
}

void hrpinn_period_trigger(struct hrpinn_period *period, __u64 edge_ns, __u64 missed)
{
	period->triggered = true;
	if (missed && period->config->overrun == HRPINN_OVERRUN_STOP) {
		period->misses++;
		period->end = HRPINN_END_OVERRUN;
	} else if (missed) {
		skip(period, missed);
	}
	period->deadline_ns = edge_ns;
}

/* One try and no more, so that a writer cannot make the loop spin. */
static OUT_OF_LINE bool take_sample(struct hrpinn_period *period)
{
	bool timed = period->config->flags & HRPINN_LOOP_TIMED_SAMPLES;
	__u64 n = timed ? period->number : hrpinn_ring_count(&period->samples);
	const struct hrpinn_loop_sample *slot = hrpinn_ring_slot(&period->samples, n);
	__u32 flags, unknown;

	if (!n || n == period->sample || !hrpinn_ring_holds(slot, n))
		return false;
	flags = READ_ONCE(slot->flags);
	unknown = (flags & ~HRPINN_SAMPLE_MEASURED) | READ_ONCE(slot->padding);
	if (period->doubles)
		hrpinn_ring_copy_doubles(period->incoming.doubles, (const void *)slot->values,
					 period->sample_values);
	else
		hrpinn_ring_copy(period->incoming.floats, slot->values, period->sample_values);
	if (!hrpinn_ring_still_holds(slot, n) || unknown)
		return false;

	period->reading.measured = flags & HRPINN_SAMPLE_MEASURED;
	period->sample = n;
	return true;
}

/* A trigger's periods are its edges, so the clock gives none to skip or to catch up. */
static OUT_OF_LINE bool may_be_late(struct hrpinn_period *period, __u64 behind)
{
	const struct hrpinn_loop_config *config = period->config;

	if (config->overrun == HRPINN_OVERRUN_STOP ||
	    (config->overrun == HRPINN_OVERRUN_CATCH_UP && behind > config->catch_up_limit)) {
		period->misses++;
		return false;
	}
	if (config->overrun == HRPINN_OVERRUN_SKIP && !period->triggered)
		skip(period, behind);
	return true;
}

static bool owner_is_alive(struct hrpinn_period *period, __u64 now_ns)
{
	__u64 beat = READ_ONCE(period->shared->heartbeat);

	if (beat != period->beat || !period->steps) {
		period->beat = beat;
		period->beat_ns = now_ns;
	}
	return now_ns - period->beat_ns < period->options->heartbeat_ns;
}

bool hrpinn_period_begin(struct hrpinn_period *period, __u64 now_ns)
{
	const struct hrpinn_loop_config *config = period->config;

	period->was_late = period->flags & HRPINN_ROW_LATE;
	period->flags = 0;
	period->wake_ns = now_ns;
	if (now_ns >= period->deadline_ns + config->period_ns &&
	    !may_be_late(period, (now_ns - period->deadline_ns) / config->period_ns))
		return halt(period, HRPINN_END_OVERRUN);
	if (period->options->heartbeat_ns && !owner_is_alive(period, now_ns))
		return halt(period, HRPINN_END_HEARTBEAT);

	if (READ_ONCE(period->offer))
		take_offer(period);

	period->fresh = period->takes_samples && take_sample(period);
	if (period->fresh || !period->takes_samples) {
		period->stale = 0;
	} else {
		period->flags = HRPINN_ROW_STALE;
		period->reading.measured = false;
		if (++period->stale > config->stale_limit && config->stale == HRPINN_STALE_STOP)
			return halt(period, HRPINN_END_STALE);
	}
	/* Hands the slot back to the writer of timed samples, now that it is copied. */
	smp_store_release(&period->shared->periods, period->number);
	return true;
}

static void publish_row(struct hrpinn_period *period, __u64 now_ns)
{
	struct hrpinn_loop_row *row = hrpinn_ring_claim(&period->rows, period->steps);

	row->period = period->number;
	row->sample = period->sample;
	row->model_ns = period->model_ns;
	row->deadline_ns = period->deadline_ns;
	row->wake_ns = period->wake_ns;
	row->publish_ns = now_ns;
	row->flags = period->flags;
	row->swaps = period->swaps;
	row->write_ns = period->write_ns;
	hrpinn_ring_copy(&row->level, &period->observer.level, 1);
	hrpinn_ring_copy(row->values, period->observer.floats, period->row_values);
	if (period->doubles)
		hrpinn_ring_copy_doubles((void *)((char *)row +
						  hrpinn_row_doubles(period->row_values)),
					 period->observer.values, period->row_values);
	hrpinn_ring_publish(&period->rows, row, period->steps);
}

/* The board has no instruction for the highest bit, and most times fall in the last @bucket. */
static inline __attribute__((always_inline)) void count_time(struct hrpinn_loop_timing *timing,
							     __u8 *bucket, __u64 ns, bool first)
{
	if (first || ns < READ_ONCE(timing->min_ns))
		WRITE_ONCE(timing->min_ns, ns);
	if (ns > READ_ONCE(timing->max_ns))
		WRITE_ONCE(timing->max_ns, ns);
	add(&timing->total_ns, ns);
	if (ns * 2 >> *bucket != 1)
		*bucket = at_most(fls64(ns), HRPINN_LOOP_BUCKETS - 1);
	add(&timing->buckets[*bucket], 1);
}

static void count_row(struct hrpinn_period *period, __u64 now_ns)
{
	struct hrpinn_loop_stats *stats = &period->shared->stats;
	__u64 wakeup_ns =
		period->wake_ns > period->deadline_ns ? period->wake_ns - period->deadline_ns : 0;
	__u64 step_ns = now_ns - period->wake_ns;

	count_time(&stats->wakeup, &period->buckets[0], wakeup_ns, period->steps == 1);
	count_time(&stats->step, &period->buckets[1], step_ns, period->steps == 1);
	if (period->writes)
		count_time(&period->shared->write, &period->buckets[2], period->write_ns,
			   period->steps == 1);
	if (!period->flags)
		return;
	if (period->flags & HRPINN_ROW_LATE) {
		period->misses++;
		if (step_ns > wakeup_ns || step_ns >= period->config->period_ns)
			add(&stats->slow_steps, 1);
		else if (period->was_late && period->config->overrun == HRPINN_OVERRUN_CATCH_UP)
			add(&stats->backlog, 1);
		else
			add(&stats->late_wakeups, 1);
	}
	if (period->flags & HRPINN_ROW_STALE)
		add(&stats->stale, 1);
	if (period->flags & HRPINN_ROW_OUT_OF_RANGE)
		add(&stats->out_of_range, 1);
	if (period->flags & HRPINN_ROW_ALARM) {
		add(&stats->alarms, 1);
		if (!READ_ONCE(stats->first_alarm))
			WRITE_ONCE(stats->first_alarm, period->steps);
	}
}

bool hrpinn_period_finish(struct hrpinn_period *period, __u64 now_ns)
{
	const struct hrpinn_loop_config *config = period->config;
	bool late = now_ns >= period->deadline_ns + config->period_ns;

	if (period->end)
		return false;
	period->steps++;
	period->model_ns += period->stepper->program->step_ns;
	period->flags |= period->observer.flags | (late ? HRPINN_ROW_LATE : 0);
	publish_row(period, now_ns);
	count_row(period, now_ns);
	period->number++;
	period->deadline_ns += config->period_ns;

	if (hrpinn_period_is_alarmed(period))
		return halt(period, HRPINN_END_ALARM);
	if (late && config->overrun == HRPINN_OVERRUN_STOP)
		return halt(period, HRPINN_END_OVERRUN);
	if (period->steps == config->cycles)
		return halt(period, HRPINN_END_DONE);
	/* On to a deadline that is still ahead, or steps that are too slow would never sleep. */
	if (late && config->overrun == HRPINN_OVERRUN_SKIP && !period->triggered)
		skip(period, (now_ns - period->deadline_ns) / config->period_ns + 1);
	return true;
}

void hrpinn_period_end(struct hrpinn_period *period, enum hrpinn_loop_end end)
{
	if (!period->end)
		period->end = end;
	__builtin_memcpy(period->shared->state, period->observer.state,
			 sizeof(period->shared->state));
	/* Whoever sees the end sees every row and count. */
	smp_store_release(&period->shared->end, period->end);
}

int hrpinn_period_errno(__u32 end)
{
	static const __u8 errors[] = {
		[HRPINN_END_OVERRUN] = ETIME,	   [HRPINN_END_STALE] = ESTALE,
		[HRPINN_END_SAMPLE] = EDOM,	   [HRPINN_END_STATE] = ERANGE,
		[HRPINN_END_CPU_OFFLINE] = ENODEV, [HRPINN_END_SUSPEND] = ECANCELED,
		[HRPINN_END_REBOOT] = ECANCELED,   [HRPINN_END_PORT_FAILED] = EIO,
		[HRPINN_END_PORT_LIMIT] = EDOM,	   [HRPINN_END_PORT_GONE] = ENXIO,
		[HRPINN_END_TRIGGER] = EOVERFLOW,  [HRPINN_END_HEARTBEAT] = EOWNERDEAD,
		[HRPINN_END_ALARM] = EBADE,
	};

	return end < sizeof(errors) ? errors[end] : 0;
}
