/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The periodic loop. In every period, in its timer's interrupt or in a real-time
 * thread, it takes a sample, steps a model and publishes a row.
 *
 * HRPINN_IOC_LOOP_OPEN or HRPINN_IOC_LOOP_CREATE on a descriptor that holds a program
 * gives a new descriptor, which takes the other ioctls, mmap() and poll(). The loop
 * ends when the process that created it closes that descriptor, or dies.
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
 * The loop reads nothing but samples and the heartbeat from the mapping, and bases
 * no address or decision of its own on anything else in it.
 */
#ifndef _UAPI_HRPINN_LOOP_H
#define _UAPI_HRPINN_LOOP_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "hrpinn.h"
#include "hrpinn_port.h"

/* What a configuration has room for. HRPINN_IOC_LOOP_OPEN takes any number. */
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
 * @priority: of the thread, under SCHED_FIFO, 1 to 99; needs CAP_SYS_NICE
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
 * enum hrpinn_loop_context - where periods run
 * @HRPINN_CONTEXT_ANY: in the interrupt, unless there is an &enum hrpinn_loop_reason not to
 * @HRPINN_CONTEXT_INTERRUPT: in the hard interrupt of the timer or the trigger
 * @HRPINN_CONTEXT_THREAD: in a real-time thread
 */
enum hrpinn_loop_context {
	HRPINN_CONTEXT_ANY,
	HRPINN_CONTEXT_INTERRUPT,
	HRPINN_CONTEXT_THREAD,
};

/**
 * enum hrpinn_loop_reason - why they run there
 * @HRPINN_REASON_ASKED: the options said so
 * @HRPINN_REASON_FITS: nothing speaks against the interrupt
 * @HRPINN_REASON_PROCESS: the loop is not in the kernel
 * @HRPINN_REASON_ARCHITECTURE: on arm64 the interrupt is on request, and never with SVE or SME
 * @HRPINN_REASON_PRIVILEGE: the interrupt needs CAP_SYS_ADMIN, as masking interrupts does
 * @HRPINN_REASON_PORT: a port may sleep
 * @HRPINN_REASON_LENGTH: this period and those of the CPU's other loops in the
 *	interrupt do not fit section_us together
 * @HRPINN_REASON_PREEMPT_RT: there the interrupt is on request
 */
enum hrpinn_loop_reason {
	HRPINN_REASON_ASKED,
	HRPINN_REASON_FITS,
	HRPINN_REASON_PROCESS,
	HRPINN_REASON_ARCHITECTURE,
	HRPINN_REASON_PRIVILEGE,
	HRPINN_REASON_PORT,
	HRPINN_REASON_LENGTH,
	HRPINN_REASON_PREEMPT_RT,
};

/*
 * A period computes the outputs from the present state and sample, writes the actuators,
 * and only then steps. Its row holds that state and those outputs, and is never delayed.
 * An actuator implies this, and so does a program that was compiled that way.
 */
#define HRPINN_OPTION_OUTPUTS_FIRST (1 << 0)
/* A sample's values are doubles, and a row has its values as doubles too. */
#define HRPINN_OPTION_DOUBLES (1 << 1)
/* Measure how early the timer must be, in place of early_ns. */
#define HRPINN_OPTION_MEASURE_EARLY (1 << 2)
/* The first row with HRPINN_ROW_ALARM is the last, and its commands are not written. */
#define HRPINN_OPTION_STOP_ON_ALARM (1 << 3)

/**
 * struct hrpinn_loop_options - more of what a loop does; all may be 0
 * @flags: HRPINN_OPTION_*
 * @context: enum hrpinn_loop_context
 * @early_ns: set the timer this much early and wait out the rest, so that the actuators
 *	are written on the deadline; without any, the period begins on it. At most half
 *	a period, and with the period's own work at most section_us.
 * @heartbeat_ns: end with HRPINN_END_HEARTBEAT if the mapping's heartbeat stands this long
 * @trigger_ns: end with HRPINN_END_STALE if a trigger is silent this long; 0 for two periods
 * @padding: must be zero
 */
struct hrpinn_loop_options {
	__u32 flags;
	__u32 context;
	__aligned_u64 early_ns;
	__aligned_u64 heartbeat_ns;
	__aligned_u64 trigger_ns;
	__aligned_u64 padding[4];
};

/**
 * struct hrpinn_loop_open - the argument of HRPINN_IOC_LOOP_OPEN
 * @loop: as for HRPINN_IOC_LOOP_CREATE
 * @options: in; on success, out with what was implied or measured filled in
 * @state: 0, or the address of a double for each state, in place of the configuration's
 * @inputs: likewise for each input
 * @ports: the address of @port_count &struct hrpinn_port_spec; needs CAP_SYS_RAWIO
 * @port_count: at most HRPINN_MAX_PORTS
 * @port: out, on failure: the port at fault, counted from 1; or 0
 */
struct hrpinn_loop_open {
	struct hrpinn_loop_create loop;
	struct hrpinn_loop_options options;
	__aligned_u64 state;
	__aligned_u64 inputs;
	__aligned_u64 ports;
	__u32 port_count;
	__u32 port;
};

/**
 * struct hrpinn_loop_swap - the argument of HRPINN_IOC_LOOP_SWAP
 * @fd: a descriptor that holds the new program. Its signals have the old
 *	one's names, and it is delayed if and only if the old one is. Under
 *	HRPINN_OPTION_OUTPUTS_FIRST and without an observer, its states may differ:
 *	they are carried over by name, and a row has NaN for one that is gone.
 * @flags: HRPINN_LOOP_ANY_PERIOD to accept a time step other than the old one's
 * @cause: out, on failure: why, as text; may be empty
 */
struct hrpinn_loop_swap {
	__s32 fd;
	__u32 flags;
	char cause[HRPINN_CAUSE_SIZE];
};

/**
 * struct hrpinn_loop_change - the argument of HRPINN_IOC_LOOP_CHANGE
 * @swap: as for HRPINN_IOC_LOOP_SWAP; a descriptor of -1 keeps the program
 * @settings: the address of @count &struct hrpinn_setting, for the program that will run
 * @count: at most its number of tunable parameters
 * @padding: must be zero
 */
struct hrpinn_loop_change {
	struct hrpinn_loop_swap swap;
	__aligned_u64 settings;
	__u32 count;
	__u32 padding;
};

/* The sample's measurements are valid. */
#define HRPINN_SAMPLE_MEASURED (1 << 0)

/**
 * struct hrpinn_loop_sample - what the controller hands to a period
 * @sequence: its number
 * @flags: HRPINN_SAMPLE_*; a sample with any other is not taken
 * @padding: must be zero, likewise
 * @values: the inputs, then the measurements. Those that a port gives are ignored.
 */
struct hrpinn_loop_sample {
	__aligned_u64 sequence;
	__u32 flags;
	__u32 padding;
	float values[];
};

/* The row was published after the next period was due. */
#define HRPINN_ROW_LATE (1 << 0)
/* There was no new sample, or a sensor's reading was bad, so the last was used again. */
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
 * @deadline_ns: when the period was due or triggered, by CLOCK_MONOTONIC
 * @wake_ns: when work on it began; before the deadline only with an early timer
 * @publish_ns: when that was done
 * @flags: HRPINN_ROW_*
 * @swaps: how many swaps came before this step
 * @level: the size of the innovation, which the alarm watches
 * @write_ns: from the deadline until the actuators had been written, up to 2^32 - 1;
 *	0 without any
 * @values: the states after the step, the outputs, then the innovations. Under
 *	HRPINN_OPTION_DOUBLES they follow once more, from the next multiple of 8 bytes.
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
	__u32 write_ns;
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
 * @wakeup: from a row's deadline_ns to its wake_ns, or 0 if that came first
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
 * @HRPINN_END_STALE: see enum hrpinn_loop_stale; or a sensor or the trigger fell silent
 * @HRPINN_END_SAMPLE: an input or a measurement was not finite
 * @HRPINN_END_STATE: a state or an output was about to leave the finite floats
 * @HRPINN_END_CPU_OFFLINE: its CPU was unplugged
 * @HRPINN_END_SUSPEND: the system was about to sleep
 * @HRPINN_END_REBOOT: the system was about to restart or halt
 * @HRPINN_END_PORT_FAILED: a port could not be read or written
 * @HRPINN_END_PORT_LIMIT: a sensor read outside its limits
 * @HRPINN_END_PORT_GONE: a port's driver or interface was going away
 * @HRPINN_END_TRIGGER: the trigger kept coming a quarter faster than the period
 * @HRPINN_END_HEARTBEAT: see &struct hrpinn_loop_options
 * @HRPINN_END_ALARM: see HRPINN_OPTION_STOP_ON_ALARM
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
	HRPINN_END_REBOOT,
	HRPINN_END_PORT_FAILED,
	HRPINN_END_PORT_LIMIT,
	HRPINN_END_PORT_GONE,
	HRPINN_END_TRIGGER,
	HRPINN_END_HEARTBEAT,
	HRPINN_END_ALARM,
};

/**
 * struct hrpinn_loop_shared - the start of the mapping
 * @samples_written: by the controller: the count of the sample ring
 * @rows_read: by the controller: poll() gives EPOLLIN while this is not @rows_written
 * @heartbeat: by the controller: any change shows that it is alive
 * @padding: keeps the two writers on cache lines of their own
 * @rows_written: the count of the row ring
 * @periods: the last period whose sample was taken or passed over, stored with release
 * @start_ns: when period 1 is due; 0 before the start
 * @end: enum hrpinn_loop_end, stored with release after all else. poll() then
 *	gives EPOLLHUP, and after a fault EPOLLERR too.
 * @end_port: the port that ended the loop, counted from 1; or 0
 * @stats: each field is current; they agree with each other once the loop has ended
 * @state: once it has ended, its first states after the last step, in full precision
 * @context: enum hrpinn_loop_context. A swap to a longer program may change it to the thread.
 * @reason: enum hrpinn_loop_reason
 * @unsafe_port: once it has ended, an actuator that refused its safe value, counted from 1; or 0
 * @padding2: zero
 * @write: of the rows' write_ns
 */
struct hrpinn_loop_shared {
	__aligned_u64 samples_written;
	__aligned_u64 rows_read;
	__aligned_u64 heartbeat;
	__aligned_u64 padding[5];
	__aligned_u64 rows_written;
	__aligned_u64 periods;
	__aligned_u64 start_ns;
	__u32 end;
	__u32 end_port;
	struct hrpinn_loop_stats stats;
	double state[HRPINN_LOOP_MAX_STATES];
	__u32 context;
	__u32 reason;
	__u32 unsafe_port;
	__u32 padding2;
	struct hrpinn_loop_timing write;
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
/* Returns once no period can run and the actuators are safe. The rows stay readable. */
#define HRPINN_IOC_LOOP_STOP _IO(HRPINN_IOC_MAGIC, 0x23)
/*
 * HRPINN_IOC_LOOP_CREATE with options and ports. No pin changes until every port has been
 * found and claimed; on success the actuators are safe and each sensor has given a reading.
 * Also fails with ENODEV for a port that does not exist, EBUSY for one that is held, and
 * EOPNOTSUPP, EPERM or EBUSY if the interrupt was asked for and cannot be had.
 */
#define HRPINN_IOC_LOOP_OPEN _IOWR(HRPINN_IOC_MAGIC, 0x24, struct hrpinn_loop_open)
/*
 * HRPINN_IOC_LOOP_SWAP with tunable parameters: all of it happens between two periods, or
 * none of it. Parameters alone may be set before the start too.
 */
#define HRPINN_IOC_LOOP_CHANGE _IOWR(HRPINN_IOC_MAGIC, 0x25, struct hrpinn_loop_change)

#endif /* _UAPI_HRPINN_LOOP_H */
