/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn: step a program periodically, as a controller, an observer or a simulator.
 *
 * A program of the kernel backend runs in a timer's interrupt or a kernel thread, one
 * of the user backend in a thread of this process.
 * "uapi/hrpinn_loop.h" explains the
 * structures. Writing and reading neither allocate, lock nor enter the kernel.
 * One thread may write, another read and wait, and a third swap, all at once.
 */
#ifndef HRPINN_LOOP_H
#define HRPINN_LOOP_H

#include "hrpinn.h"
#include "uapi/hrpinn_loop.h"

#ifdef __cplusplus
extern "C" {
#endif

struct hrpinn_loop;

/*
 * The model's own period on the caller's last CPU at priority 80, from a state of
 * zeros. The user backend also takes priority 0, for an ordinary thread.
 */
void hrpinn_loop_defaults(struct hrpinn_loop_config *config);

/* Reads what "hrpinnctl linearize -o" wrote, and checks its names against @program's. */
int hrpinn_loop_read_observer(const struct hrpinn *program, const char *path,
			      struct hrpinn_loop_observer *observer);

/*
 * Reads a ports file into @ports, which has room for HRPINN_MAX_PORTS, and gives their number
 * or a negative errno. It checks all that can be checked without the hardware, and is only for
 * looking ahead: hrpinn_loop_open() reads the file itself.
 */
int hrpinn_loop_read_ports(const struct hrpinn *program,
			   const struct hrpinn_loop_observer *observer, const char *path,
			   struct hrpinn_port_spec *ports);

/*
 * Gives a loop that has not started, to free with hrpinn_loop_close(). @program
 * may be closed afterwards.
 */
struct hrpinn_loop *hrpinn_loop_create(struct hrpinn *program,
				       const struct hrpinn_loop_config *config);
/*
 * The same for a program of any size, with samples and rows in double precision. @state and
 * @inputs have a value for each state and input, and take the place of those in @config; for
 * NULL, the program's own start and zeros do. @ports is the path of a ports file, or NULL.
 * @options may be NULL.
 */
struct hrpinn_loop *hrpinn_loop_open(struct hrpinn *program,
				     const struct hrpinn_loop_config *config,
				     const struct hrpinn_loop_options *options, const double *state,
				     const double *inputs, const char *ports);
/* Ends the loop, which leaves its actuators safe, and lets go of its ports. */
void hrpinn_loop_close(struct hrpinn_loop *loop);

/* These belong to the loop. The configuration has its defaults filled in. */
const struct hrpinn_loop_config *hrpinn_loop_config(const struct hrpinn_loop *loop);
const struct hrpinn_loop_options *hrpinn_loop_options(const struct hrpinn_loop *loop);
const struct hrpinn_loop_layout *hrpinn_loop_layout(const struct hrpinn_loop *loop);
/* Counts, statistics and the end, as they change. */
const struct hrpinn_loop_shared *hrpinn_loop_status(const struct hrpinn_loop *loop);
/* Why periods run where the status says, as static text. */
const char *hrpinn_loop_reason(const struct hrpinn_loop *loop);

/* Period 1 is due at @start_ns by CLOCK_MONOTONIC; 0 stands for a period from now. */
int hrpinn_loop_start(struct hrpinn_loop *loop, uint64_t start_ns);
/* Ends the loop and waits until its actuators are safe. Fails as hrpinn_loop_read() after a fault. */
int hrpinn_loop_stop(struct hrpinn_loop *loop);

/*
 * Makes a running loop go on with @program, of the same backend, from its next period,
 * and waits for that. @flags is 0 or HRPINN_LOOP_ANY_PERIOD. After a failure nothing changed.
 * A parameter that hrpinn_loop_set() has set keeps its value; the others take @program's.
 */
int hrpinn_loop_swap(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags);

/*
 * Sets @count tunable parameters between two periods, all or none, and waits for that. They
 * start as in the handle that the loop was made from. A value out of bounds is refused.
 */
int hrpinn_loop_set(struct hrpinn_loop *loop, const char *const *names, const double *values,
		    unsigned int count);

/* Tells a loop with a heartbeat_ns that its owner is alive. Makes no system call. */
void hrpinn_loop_beat(struct hrpinn_loop *loop);

/*
 * Publishes a sample and returns its sequence number, which rows echo, or a
 * negative errno. @measurements may be NULL, for inputs alone.
 */
int64_t hrpinn_loop_write(struct hrpinn_loop *loop, const float *inputs, const float *measurements);

/*
 * With HRPINN_LOOP_TIMED_SAMPLES: publishes the sample of @period. Gives -EAGAIN
 * while that is more than sample_slots ahead, and -ETIME once it has passed;
 * neither leaves a message.
 */
int hrpinn_loop_write_for(struct hrpinn_loop *loop, uint64_t period, const float *inputs,
			  const float *measurements);

/* The same two in double precision, for a loop from hrpinn_loop_open(). */
int64_t hrpinn_loop_write_double(struct hrpinn_loop *loop, const double *inputs,
				 const double *measurements);
int hrpinn_loop_write_double_for(struct hrpinn_loop *loop, uint64_t period, const double *inputs,
				 const double *measurements);

/*
 * Gives the oldest unread row, which lasts until the next read. @lost, unless
 * NULL, is how many rows before it will never be read. With no row it gives,
 * without a message, -EAGAIN or, if the loop ended well, -ENODATA. After the
 * last row before a fault it gives -ETIME for an overrun, -ESTALE, -EDOM for a
 * sample or a reading, -ERANGE for a state, -ENODEV for the CPU, -ECANCELED for a
 * suspend or reboot, -EIO or -ENXIO for a port that failed or went away, -EOVERFLOW
 * for the trigger, -EOWNERDEAD for the heartbeat or -EBADE for the alarm.
 */
int hrpinn_loop_read(struct hrpinn_loop *loop, const struct hrpinn_loop_row **row, uint64_t *lost);
/* The same for the newest row; the unread ones before it count as lost. */
int hrpinn_loop_read_newest(struct hrpinn_loop *loop, const struct hrpinn_loop_row **row,
			    uint64_t *lost);
/* The values of the row last read, in double precision; NULL unless from hrpinn_loop_open(). */
const double *hrpinn_loop_values(const struct hrpinn_loop *loop);

/*
 * Sleeps until there is a row to read or the loop has ended. Fails with -EINTR, or
 * with -ETIMEDOUT after @timeout_ms unless that is negative.
 */
int hrpinn_loop_wait(struct hrpinn_loop *loop, int timeout_ms);
/* For a poll() of the caller's own; -EOPNOTSUPP with the user backend. Do not close it. */
int hrpinn_loop_fd(const struct hrpinn_loop *loop);

/**
 * struct hrpinn_loop_recording - what a plant was given and what it did, a row for each step
 * @state: where the model starts
 * @inputs: @rows rows
 * @measurements: @rows rows of those of the observer
 * @rows: at least 1
 */
struct hrpinn_loop_recording {
	const double *state;
	const double *inputs;
	const double *measurements;
	uint64_t rows;
};

/*
 * Runs a loop's own observer over @recording as fast as it goes, with a @program of the user
 * backend. @innovations has room for a row for each of the recording's, and receives *@count.
 * After -ERANGE, that is the row at which the observer blew up.
 */
int hrpinn_loop_replay(struct hrpinn *program, const struct hrpinn_loop_observer *observer,
		       const struct hrpinn_loop_recording *recording, double *innovations,
		       uint64_t *count);

/**
 * struct hrpinn_loop_alarm - what a recording of the healthy plant says about an alarm
 * @rows: measurements replayed
 * @settling: the first of them, which the starting state's error spoils
 * @sustained: the highest level that the others held for the persistence
 * @threshold: suggested
 * @raised_while_settling: with that threshold, the alarm was up during the first rows
 */
struct hrpinn_loop_alarm {
	uint64_t rows;
	uint64_t settling;
	double sustained;
	double threshold;
	bool raised_while_settling;
};

/*
 * Replays @recording through @observer, whose errors shrink by the factor @decay in a step,
 * and sets each of its scales to the innovation's root mean square.
 */
int hrpinn_loop_calibrate_alarm(struct hrpinn *program, struct hrpinn_loop_observer *observer,
				const struct hrpinn_loop_recording *recording, double decay,
				struct hrpinn_loop_alarm *alarm);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_LOOP_H */
