/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The periodic loop: a real-time thread that takes a sample, steps a model and
 * publishes a row in every period.
 *
 * HRPINN_IOC_LOOP_CREATE on a descriptor that holds a program gives a new
 * descriptor, which takes the other ioctls, mmap() and poll(). The loop ends
 * when the process that created it closes that descriptor, or dies.
 *
 * The mapping holds a &struct hrpinn_loop_shared, a ring of samples and a ring
 * of rows. Periods, samples and rows are counted from 1, and entry n of a ring
 * lives in slot n % slots. Both rings follow one protocol, in which nobody waits:
 *
 *   writer				reader
 *   store 0 to the slot's sequence	load the ring's count n, acquire
 *   write barrier			load the slot's sequence, acquire
 *   fill in the slot			copy the slot
 *   store n to its sequence, release	read barrier
 *   store n to the count, release	the copy is whole if the sequence was and is n
 *
 * The loop reads nothing but samples from the mapping, and bases no address or
 * decision of its own on anything else in it.
 */
#ifndef _UAPI_HRPINN_LOOP_H
#define _UAPI_HRPINN_LOOP_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "hrpinn.h"

#define HRPINN_LOOP_MAX_STATES 32
#define HRPINN_LOOP_MAX_INPUTS 16
#define HRPINN_LOOP_MAX_MEASUREMENTS 32
#define HRPINN_LOOP_MIN_PERIOD_NS 50000ULL
#define HRPINN_LOOP_MAX_PERIOD_NS 60000000000ULL
#define HRPINN_LOOP_MAX_START_NS (1ULL << 62)
#define HRPINN_LOOP_MAX_SLOTS (1 << 20) /* of either ring */
#define HRPINN_LOOP_MAX_CATCH_UP (1 << 20)
#define HRPINN_LOOP_MAX_LOAD_PERCENT 80 /* of one CPU, for all of its loops */
#define HRPINN_LOOP_BUCKETS 32

/**
 * struct hrpinn_loop_observer - how measurements correct the state
 * @measurements: their number; 0 for a loop that only simulates
 * @persistence: the alarm is up once this many measurements in a row have had
 *	a level above @threshold; 0 for no alarm
 * @threshold: finite and not negative
 * @column: what each measurement measures: a state, or the number of states
 *	plus the index of an output
 * @scale: the level is the largest |innovation| / @scale; positive if there is an alarm
 * @gain: state i grows by @gain[i][j] times innovation j, before the step
 *
 * The innovation is the measurement less its prediction; for a state that wraps
 * it is taken the short way round. Entries beyond those in use must be zero.
 */
struct hrpinn_loop_observer {
	__u32 measurements;
	__u32 persistence;
	double threshold;
	__u32 column[HRPINN_LOOP_MAX_MEASUREMENTS];
	double scale[HRPINN_LOOP_MAX_MEASUREMENTS];
	double gain[HRPINN_LOOP_MAX_STATES][HRPINN_LOOP_MAX_MEASUREMENTS];
};

/**
 * enum hrpinn_loop_overrun - what happens when a period is not served before the next
 * @HRPINN_OVERRUN_CATCH_UP: step without sleeping until model time is the clock's again
 * @HRPINN_OVERRUN_SKIP: leave the period out, and count it in every later row
 * @HRPINN_OVERRUN_STOP: end with HRPINN_END_OVERRUN
 */
enum hrpinn_loop_overrun {
	HRPINN_OVERRUN_CATCH_UP,
	HRPINN_OVERRUN_SKIP,
	HRPINN_OVERRUN_STOP,
};

/**
 * enum hrpinn_loop_stale - what happens when a period finds no new sample
 * @HRPINN_STALE_HOLD: use the last inputs again, and correct nothing
 * @HRPINN_STALE_STOP: the same for stale_limit periods in a row, then end with HRPINN_END_STALE
 */
enum hrpinn_loop_stale {
	HRPINN_STALE_HOLD,
	HRPINN_STALE_STOP,
};

/* Accept a period that is not the program's time step. */
#define HRPINN_LOOP_ANY_PERIOD (1 << 0)
/* Period n takes sample n and no other, instead of the newest. */
#define HRPINN_LOOP_TIMED_SAMPLES (1 << 1)

/**
 * struct hrpinn_loop_config - what a loop does; all but @cpu and @priority may be 0
 * @period_ns: 0 for the program's time step
 * @budget_ns: CPU time to reserve for each period; raised to what the step is measured to need
 * @cycles: end after this many rows; 0 for never
 * @flags: HRPINN_LOOP_*
 * @cpu: one of the caller's own; -1 for the last of them
 * @priority: under SCHED_FIFO, 1 to 99; needs CAP_SYS_NICE
 * @overrun: enum hrpinn_loop_overrun
 * @catch_up_limit: periods that the loop may fall behind before it ends with
 *	HRPINN_END_OVERRUN; 0 for one second's worth, and at least 8
 * @stale: enum hrpinn_loop_stale
 * @stale_limit: see HRPINN_STALE_STOP
 * @row_slots: a power of two, at least 2; 0 for 1024
 * @sample_slots: likewise; 0 for 16
 * @padding: must be zero
 * @state: where the model starts; zeros after the program's states
 * @inputs: sample 0, which is used until another arrives; likewise
 * @observer: all zeros for none
 */
struct hrpinn_loop_config {
	__aligned_u64 period_ns;
	__aligned_u64 budget_ns;
	__aligned_u64 cycles;
	__u32 flags;
	__s32 cpu;
	__u32 priority;
	__u32 overrun;
	__u32 catch_up_limit;
	__u32 stale;
	__u32 stale_limit;
	__u32 row_slots;
	__u32 sample_slots;
	__u32 padding;
	double state[HRPINN_LOOP_MAX_STATES];
	float inputs[HRPINN_LOOP_MAX_INPUTS];
	struct hrpinn_loop_observer observer;
};

/**
 * struct hrpinn_loop_layout - the mapping, in bytes, and what its rows mean
 * @size: to map, from offset 0, shared
 * @samples: offset of the first sample slot
 * @sample_size: distance between sample slots
 * @rows: offset of the first row slot
 * @row_size: distance between row slots
 * @delayed: 1 if the program interpolates its inputs or feeds them through to
 *	outputs. The loop then runs one sample late: a row holds the state at
 *	the time of the sample that it echoes, and the innovation of the sample
 *	before. Otherwise it holds the state one step after its sample.
 */
struct hrpinn_loop_layout {
	__u32 size;
	__u32 samples;
	__u32 sample_size;
	__u32 rows;
	__u32 row_size;
	__u32 delayed;
};

/**
 * struct hrpinn_loop_create - the argument of HRPINN_IOC_LOOP_CREATE
 * @config: in; on success, out with the defaults and the budget filled in
 * @layout: out
 * @fd: out: the loop's descriptor, which is closed on exec
 * @padding: must be zero
 * @cause: out, on failure: why, as text; may be empty
 */
struct hrpinn_loop_create {
	struct hrpinn_loop_config config;
	struct hrpinn_loop_layout layout;
	__s32 fd;
	__u32 padding;
	char cause[HRPINN_CAUSE_SIZE];
};

/**
 * struct hrpinn_loop_swap - the argument of HRPINN_IOC_LOOP_SWAP
 * @fd: a descriptor that holds the new program. Its signals have the old
 *	one's names, and it is delayed if and only if the old one is.
 * @flags: HRPINN_LOOP_ANY_PERIOD to accept a time step other than the old one's
 * @cause: out, on failure: why, as text; may be empty
 */
struct hrpinn_loop_swap {
	__s32 fd;
	__u32 flags;
	char cause[HRPINN_CAUSE_SIZE];
};

/* The sample's measurements are valid. */
#define HRPINN_SAMPLE_MEASURED (1 << 0)

/**
 * struct hrpinn_loop_sample - what the controller hands to a period
 * @sequence: its number
 * @flags: HRPINN_SAMPLE_*; a sample with any other is not taken
 * @padding: must be zero, likewise
 * @values: the inputs, then the measurements
 */
struct hrpinn_loop_sample {
	__aligned_u64 sequence;
	__u32 flags;
	__u32 padding;
	float values[];
};

/* The row was published after the next period was due. */
#define HRPINN_ROW_LATE (1 << 0)
/* There was no new sample, so the last inputs were used again. */
#define HRPINN_ROW_STALE (1 << 1)
/* The step began outside the range that the network was trained on. */
#define HRPINN_ROW_OUT_OF_RANGE (1 << 2)
/* A measurement corrected the state. Without one, innovations and level are 0. */
#define HRPINN_ROW_CORRECTED (1 << 3)
/* The alarm is up. The next measurement within the threshold takes it down. */
#define HRPINN_ROW_ALARM (1 << 4)

/**
 * struct hrpinn_loop_row - what a period gives
 * @sequence: its number, which is that of the steps taken
 * @period: the period that it served; @period - @sequence were skipped so far
 * @sample: the sequence number of the newest sample that it used
 * @model_ns: the sum of the time steps taken
 * @deadline_ns: when the period was due, by CLOCK_MONOTONIC
 * @wake_ns: when work on it began
 * @publish_ns: when that was done
 * @flags: HRPINN_ROW_*
 * @swaps: how many swaps came before this step
 * @level: the size of the innovation, which the alarm watches
 * @padding: zero
 * @values: the states after the step, the outputs, then the innovations
 */
struct hrpinn_loop_row {
	__aligned_u64 sequence;
	__aligned_u64 period;
	__aligned_u64 sample;
	__aligned_u64 model_ns;
	__aligned_u64 deadline_ns;
	__aligned_u64 wake_ns;
	__aligned_u64 publish_ns;
	__u32 flags;
	__u32 swaps;
	float level;
	__u32 padding;
	float values[];
};

/**
 * struct hrpinn_loop_timing - the distribution of a duration, over all rows
 * @min_ns: the shortest
 * @max_ns: the longest
 * @total_ns: their sum
 * @buckets: bucket k counts those below 2^k ns that the one before does not;
 *	the last one also counts all longer ones
 */
struct hrpinn_loop_timing {
	__aligned_u64 min_ns;
	__aligned_u64 max_ns;
	__aligned_u64 total_ns;
	__aligned_u64 buckets[HRPINN_LOOP_BUCKETS];
};

/**
 * struct hrpinn_loop_stats - counts that grow as the loop runs
 * @late_wakeups: late rows that spent longer waiting to begin than stepping
 * @slow_steps: late rows that spent longer stepping
 * @backlog: late rows that only waited for the late row before them
 * @skipped: periods left out
 * @stale: rows with HRPINN_ROW_STALE
 * @out_of_range: rows with HRPINN_ROW_OUT_OF_RANGE
 * @alarms: rows with HRPINN_ROW_ALARM
 * @first_alarm: the sequence number of the first of those, or 0
 * @wakeup: from a row's deadline_ns to its wake_ns
 * @step: from its wake_ns to its publish_ns
 */
struct hrpinn_loop_stats {
	__aligned_u64 late_wakeups;
	__aligned_u64 slow_steps;
	__aligned_u64 backlog;
	__aligned_u64 skipped;
	__aligned_u64 stale;
	__aligned_u64 out_of_range;
	__aligned_u64 alarms;
	__aligned_u64 first_alarm;
	struct hrpinn_loop_timing wakeup;
	struct hrpinn_loop_timing step;
};

/**
 * enum hrpinn_loop_end - why a loop ended; all after HRPINN_END_STOPPED are faults
 * @HRPINN_END_NONE: it has not
 * @HRPINN_END_DONE: it published the rows asked for
 * @HRPINN_END_STOPPED: it was stopped or closed, or its creator died
 * @HRPINN_END_OVERRUN: see enum hrpinn_loop_overrun
 * @HRPINN_END_STALE: see enum hrpinn_loop_stale
 * @HRPINN_END_SAMPLE: an input or a measurement was not finite
 * @HRPINN_END_STATE: a state or an output was about to leave the finite floats
 * @HRPINN_END_CPU_OFFLINE: its CPU was unplugged
 * @HRPINN_END_SUSPEND: the system was about to sleep
 */
enum hrpinn_loop_end {
	HRPINN_END_NONE,
	HRPINN_END_DONE,
	HRPINN_END_STOPPED,
	HRPINN_END_OVERRUN,
	HRPINN_END_STALE,
	HRPINN_END_SAMPLE,
	HRPINN_END_STATE,
	HRPINN_END_CPU_OFFLINE,
	HRPINN_END_SUSPEND,
};

/**
 * struct hrpinn_loop_shared - the start of the mapping
 * @samples_written: by the controller: the count of the sample ring
 * @rows_read: by the controller: poll() gives EPOLLIN while this is not @rows_written
 * @padding: keeps the two writers on cache lines of their own
 * @rows_written: the count of the row ring
 * @periods: the last period whose sample was taken or passed over, stored with release
 * @start_ns: when period 1 is due; 0 before the start
 * @end: enum hrpinn_loop_end, stored with release after all else. poll() then
 *	gives EPOLLHUP, and after a fault EPOLLERR too.
 * @padding2: zero
 * @stats: each field is current; they agree with each other once the loop has ended
 * @state: once it has ended, the state of its last row in full precision
 */
struct hrpinn_loop_shared {
	__aligned_u64 samples_written;
	__aligned_u64 rows_read;
	__aligned_u64 padding[6];
	__aligned_u64 rows_written;
	__aligned_u64 periods;
	__aligned_u64 start_ns;
	__u32 end;
	__u32 padding2;
	struct hrpinn_loop_stats stats;
	double state[HRPINN_LOOP_MAX_STATES];
};

/*
 * Fails with EINVAL for a bad field, EDOM for a number that is not finite, EPERM
 * without the capability or for a CPU outside the caller's mask, and EBUSY if the
 * CPU would be overloaded or the system is going to sleep.
 */
#define HRPINN_IOC_LOOP_CREATE _IOWR(HRPINN_IOC_MAGIC, 0x20, struct hrpinn_loop_create)
/*
 * Takes the CLOCK_MONOTONIC time at which period 1 is due, or 0 for a period from
 * now. A time gone by is an overrun. Fails with EALREADY if the loop has started
 * and with ESHUTDOWN if it has ended.
 */
#define HRPINN_IOC_LOOP_START _IOW(HRPINN_IOC_MAGIC, 0x21, __u64)
/*
 * Returns once the loop has taken the program, at the start of its next period.
 * Fails with EAGAIN before the start, ESHUTDOWN after the end, and EBUSY if the CPU
 * would be overloaded. After any failure, EINTR included, the old program stays.
 */
#define HRPINN_IOC_LOOP_SWAP _IOWR(HRPINN_IOC_MAGIC, 0x22, struct hrpinn_loop_swap)
/* Returns once the thread is gone. The rows stay readable. */
#define HRPINN_IOC_LOOP_STOP _IO(HRPINN_IOC_MAGIC, 0x23)

#endif /* _UAPI_HRPINN_LOOP_H */
