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

void hrpinn_period_init_observer(struct hrpinn_observer *observer,
				 const struct hrpinn_loop_config *config)
{
	observer->design = &config->observer;
	__builtin_memcpy(observer->state, config->state, sizeof(config->state));
	hrpinn_ring_copy(observer->last.values, config->inputs, HRPINN_LOOP_MAX_INPUTS);
}

void hrpinn_period_init(struct hrpinn_period *cycle, const struct hrpinn_loop_config *config,
			const struct hrpinn_loop_layout *layout, struct hrpinn_loop_shared *shared,
			struct hrpinn_stepper *stepper)
{
	cycle->config = config;
	cycle->shared = shared;
	cycle->stepper = stepper;
	cycle->period = 1;
	hrpinn_period_rings(config, layout, shared, &cycle->samples, &cycle->rows);
	hrpinn_period_init_observer(&cycle->observer, config);
	cycle->reading = cycle->observer.last;
}

void hrpinn_period_start(struct hrpinn_period *cycle, __u64 start_ns, __u64 now_ns)
{
	cycle->deadline_ns = start_ns ? start_ns : now_ns + cycle->config->period_ns;
	WRITE_ONCE(cycle->shared->start_ns, cycle->deadline_ns);
}

static void take_offer(struct hrpinn_period *cycle)
{
	/* The offerer may withdraw it in the same way, so exactly one of us gets it. */
	struct hrpinn_stepper *offer = xchg(&cycle->offer, NULL);

	if (!offer)
		return;
	cycle->stepper = offer;
	cycle->observer.predicted = false;
	cycle->swaps++;
}

/* The counts are the controller's to read, and to spoil; nothing here depends on them. */
static void add(__u64 *count, __u64 amount)
{
	WRITE_ONCE(*count, READ_ONCE(*count) + amount);
}

static void skip(struct hrpinn_period *cycle, __u64 periods)
{
	cycle->period += periods;
	cycle->deadline_ns += periods * cycle->config->period_ns;
	cycle->misses += periods;
	add(&cycle->shared->stats.skipped, periods);
}

static bool halt(struct hrpinn_period *cycle, enum hrpinn_loop_end end)
{
	cycle->end = end;
	return false;
}

/* One try and no more, so that a writer cannot make the loop spin. */
static bool take_sample(struct hrpinn_period *cycle, __u32 count)
{
	bool timed = cycle->config->flags & HRPINN_LOOP_TIMED_SAMPLES;
	__u64 n = timed ? cycle->period : hrpinn_ring_count(&cycle->samples);
	const struct hrpinn_loop_sample *slot = hrpinn_ring_slot(&cycle->samples, n);
	__u32 flags, unknown;

	if (!n || n == cycle->sample || !hrpinn_ring_holds(slot, n))
		return false;
	flags = READ_ONCE(slot->flags);
	unknown = (flags & ~HRPINN_SAMPLE_MEASURED) | READ_ONCE(slot->padding);
	hrpinn_ring_copy(cycle->incoming, slot->values, count);
	if (!hrpinn_ring_still_holds(slot, n) || unknown)
		return false;

	hrpinn_ring_copy(cycle->reading.values, cycle->incoming, count);
	cycle->reading.measured = flags & HRPINN_SAMPLE_MEASURED;
	cycle->sample = n;
	return true;
}

bool hrpinn_period_begin(struct hrpinn_period *cycle, __u64 now_ns)
{
	const struct hrpinn_loop_config *config = cycle->config;
	__u64 delay_ns = now_ns - cycle->deadline_ns;
	__u32 count;

	cycle->was_late = cycle->flags & HRPINN_ROW_LATE;
	cycle->flags = 0;
	cycle->wake_ns = now_ns;
	if (delay_ns >= config->period_ns) {
		__u64 behind = delay_ns / config->period_ns;

		if (config->overrun == HRPINN_OVERRUN_SKIP) {
			skip(cycle, behind);
		} else if (config->overrun == HRPINN_OVERRUN_STOP ||
			   behind > config->catch_up_limit) {
			cycle->misses++;
			return halt(cycle, HRPINN_END_OVERRUN);
		}
	}

	if (READ_ONCE(cycle->offer))
		take_offer(cycle);

	count = cycle->stepper->program->inputs + config->observer.measurements;
	if (!count || take_sample(cycle, count)) {
		cycle->stale = 0;
	} else {
		cycle->flags = HRPINN_ROW_STALE;
		cycle->reading.measured = false;
		if (++cycle->stale > config->stale_limit && config->stale == HRPINN_STALE_STOP)
			return halt(cycle, HRPINN_END_STALE);
	}
	/* Hands the slot back to the writer of timed samples, now that it is copied. */
	smp_store_release(&cycle->shared->periods, cycle->period);
	return true;
}

static void publish_row(struct hrpinn_period *cycle, __u64 now_ns)
{
	const struct hrpinn_header *program = cycle->stepper->program;
	struct hrpinn_loop_row *row = hrpinn_ring_claim(&cycle->rows, cycle->steps);

	row->period = cycle->period;
	row->sample = cycle->sample;
	row->model_ns = cycle->model_ns;
	row->deadline_ns = cycle->deadline_ns;
	row->wake_ns = cycle->wake_ns;
	row->publish_ns = now_ns;
	row->flags = cycle->flags;
	row->swaps = cycle->swaps;
	hrpinn_ring_copy(&row->level, &cycle->observer.level, 1);
	hrpinn_ring_copy(row->values, cycle->observer.values,
			 program->states + program->outputs + cycle->config->observer.measurements);
	hrpinn_ring_publish(&cycle->rows, cycle->steps);
}

static void count_time(struct hrpinn_loop_timing *timing, __u64 ns, bool first)
{
	unsigned int bucket = fls64(ns);

	if (first || ns < READ_ONCE(timing->min_ns))
		WRITE_ONCE(timing->min_ns, ns);
	if (ns > READ_ONCE(timing->max_ns))
		WRITE_ONCE(timing->max_ns, ns);
	add(&timing->total_ns, ns);
	add(&timing->buckets[bucket < HRPINN_LOOP_BUCKETS ? bucket : HRPINN_LOOP_BUCKETS - 1], 1);
}

static void count_row(struct hrpinn_period *cycle, __u64 now_ns)
{
	struct hrpinn_loop_stats *stats = &cycle->shared->stats;
	__u64 wakeup_ns = cycle->wake_ns - cycle->deadline_ns, step_ns = now_ns - cycle->wake_ns;

	count_time(&stats->wakeup, wakeup_ns, cycle->steps == 1);
	count_time(&stats->step, step_ns, cycle->steps == 1);
	if (cycle->flags & HRPINN_ROW_LATE) {
		cycle->misses++;
		if (step_ns > wakeup_ns || step_ns >= cycle->config->period_ns)
			add(&stats->slow_steps, 1);
		else if (cycle->was_late && cycle->config->overrun == HRPINN_OVERRUN_CATCH_UP)
			add(&stats->backlog, 1);
		else
			add(&stats->late_wakeups, 1);
	}
	if (cycle->flags & HRPINN_ROW_STALE)
		add(&stats->stale, 1);
	if (cycle->flags & HRPINN_ROW_OUT_OF_RANGE)
		add(&stats->out_of_range, 1);
	if (cycle->flags & HRPINN_ROW_ALARM) {
		add(&stats->alarms, 1);
		if (!READ_ONCE(stats->first_alarm))
			WRITE_ONCE(stats->first_alarm, cycle->steps);
	}
}

bool hrpinn_period_finish(struct hrpinn_period *cycle, __u64 now_ns)
{
	const struct hrpinn_loop_config *config = cycle->config;
	bool late = now_ns - cycle->deadline_ns >= config->period_ns;

	if (cycle->end)
		return false;
	cycle->steps++;
	cycle->model_ns += cycle->stepper->program->step_ns;
	cycle->flags |= cycle->observer.flags | (late ? HRPINN_ROW_LATE : 0);
	publish_row(cycle, now_ns);
	count_row(cycle, now_ns);
	cycle->period++;
	cycle->deadline_ns += config->period_ns;

	if (late && config->overrun == HRPINN_OVERRUN_STOP)
		return halt(cycle, HRPINN_END_OVERRUN);
	if (cycle->steps == config->cycles)
		return halt(cycle, HRPINN_END_DONE);
	/* On to a deadline that is still ahead, or steps that are too slow would never sleep. */
	if (late && config->overrun == HRPINN_OVERRUN_SKIP)
		skip(cycle, (now_ns - cycle->deadline_ns) / config->period_ns + 1);
	return true;
}

void hrpinn_period_end(struct hrpinn_period *cycle, enum hrpinn_loop_end end)
{
	if (!cycle->end)
		cycle->end = end;
	__builtin_memcpy(cycle->shared->state, cycle->observer.state, sizeof(cycle->shared->state));
	/* Whoever sees the end sees every row and count. */
	smp_store_release(&cycle->shared->end, cycle->end);
}

int hrpinn_period_errno(__u32 end)
{
	switch (end) {
	case HRPINN_END_OVERRUN:
		return ETIME;
	case HRPINN_END_STALE:
		return ESTALE;
	case HRPINN_END_SAMPLE:
		return EDOM;
	case HRPINN_END_STATE:
		return ERANGE;
	case HRPINN_END_CPU_OFFLINE:
		return ENODEV;
	case HRPINN_END_SUSPEND:
		return ECANCELED;
	default:
		return 0;
	}
}
