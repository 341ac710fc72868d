/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn: load and step compiled HRPINN programs, in the kernel or in-process.
 *
 * Functions that return int give 0 or a negative errno; those that return a
 * pointer give NULL and set errno. hrpinn_error() then names the cause. A handle
 * serves one thread at a time.
 *
 * The caller keeps the states. The handle keeps the tunable parameters, and what else a program
 * carries from step to step: delay lines, and hidden values such as a filter's covariance.
 */
#ifndef HRPINN_H
#define HRPINN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HRPINN_NAME_MAX 63

enum hrpinn_backend {
	HRPINN_BACKEND_KERNEL,
	HRPINN_BACKEND_USER,
};

/* The calling thread's last failure, valid until its next one. */
const char *hrpinn_error(void);

struct hrpinn;

/* Each returns a handle to free with hrpinn_close(). The image is copied. */
struct hrpinn *hrpinn_open_image(const void *image, size_t size, enum hrpinn_backend backend);
/* A program file, as "hrpinnctl export --format program" writes it. */
struct hrpinn *hrpinn_open_file(const char *path, enum hrpinn_backend backend);
/* A program that the kernel keeps; the user backend runs a copy of it. */
struct hrpinn *hrpinn_open_name(const char *name, enum hrpinn_backend backend);
/*
 * A shared object, as "hrpinnctl export -o FILE.so" builds it, on the user backend. Opening it runs
 * its code, so it must be as trusted as any library.
 */
struct hrpinn *hrpinn_open_native(const char *path);
void hrpinn_close(struct hrpinn *program);

/* Keeps a kernel-backend program under @name until it is unloaded or replaced. */
int hrpinn_keep(struct hrpinn *program, const char *name, bool replace);
int hrpinn_unload(const char *name);

struct hrpinn_info {
	char name[HRPINN_NAME_MAX + 1]; /* empty unless kept */
	char summary[64];
	uint32_t id; /* the kernel's, as perf and tracepoints show it; 0 in-process */
	uint32_t owner; /* user id */
	uint32_t states, inputs, outputs;
	uint32_t parameters;
	uint32_t ops;
	uint32_t size; /* bytes */
	uint32_t cost; /* worst-case U74 cycles for a step, estimated */
	bool interpolates; /* a step needs the inputs at both of its ends */
	bool feedthrough; /* an output depends directly on an input */
	double step; /* seconds */
	double error; /* the worst that the compiler measured */
	uint32_t tunables; /* parameters that hrpinn_set() takes */
	uint32_t hidden; /* values that the handle carries from step to step */
	uint32_t history; /* room in its delay lines, in samples */
	bool outputs_first; /* a single step gives the outputs from before it */
	bool native; /* it runs as machine code, not in the interpreter */
};

/* The results belong to the handle. Signals count states, inputs, outputs, then tunables. */
const struct hrpinn_info *hrpinn_info(const struct hrpinn *program);
const char *hrpinn_signal_name(const struct hrpinn *program, unsigned int signal);

#define HRPINN_IS_BOUNDED (1 << 0) /* it stays within [low, high] */
#define HRPINN_IS_WRAPPED (1 << 1) /* it wraps around into [low, high) */
#define HRPINN_IS_STARTED (1 << 2) /* a state has a declared starting value */
#define HRPINN_IS_OPTIONAL (1 << 3) /* an input may be NaN, for a missing sample */
#define HRPINN_IS_ALARM (1 << 4) /* an output is positive while an alarm is up */
#define HRPINN_IS_JACOBIAN (1 << 5) /* an output is an element of a Jacobian */

struct hrpinn_signal_info {
	const char *name; /* belongs to the handle */
	double low, high; /* infinite if there is no limit */
	double value; /* a state's starting value or a tunable's present one; otherwise 0 */
	uint32_t flags; /* HRPINN_IS_* */
};

int hrpinn_signal_info(const struct hrpinn *program, unsigned int signal,
		       struct hrpinn_signal_info *info);
/* Sets @state to the declared starting values, and to 0 where there is none. */
void hrpinn_start_state(const struct hrpinn *program, double *state);

/*
 * Sets @count tunable parameters for this handle's later calls: all of them, or none. Fails with
 * -ENOENT for an unknown name, and with -EDOM for a value outside its bounds.
 */
int hrpinn_set(struct hrpinn *program, const char *const *names, const double *values,
	       size_t count);

/* Makes the next step the first of a trajectory, with empty delay lines and fresh hidden values. */
int hrpinn_reset(struct hrpinn *program);

/* Lists the program's signals and ops as text, which the caller frees with free(). */
char *hrpinn_dump(const struct hrpinn *program);

/* Lists the kept programs. The caller frees *@infos with free(). */
int hrpinn_list(struct hrpinn_info **infos, size_t *count);

/* Before the first step, write a row for the starting state. */
#define HRPINN_FIRST_ROW (1 << 0)
/* Report whether the network left its trained range. */
#define HRPINN_CHECK_RANGE (1 << 1)
/* Count the cycles and instructions spent in sections, where the hardware can. */
#define HRPINN_COUNT_CYCLES (1 << 2)
/* Mask interrupts during each section. Needs privilege. */
#define HRPINN_MASK_IRQS (1 << 3)
/* A rollout goes on from the handle's last step or rollout. Without this it resets first. */
#define HRPINN_CONTINUE (1 << 9)

/* What a call did. It is filled in on failure too. */
struct hrpinn_result {
	uint64_t steps; /* completed */
	uint64_t rows; /* written */
	uint64_t faults; /* trajectories that ended early */
	uint64_t sections; /* stretches without preemption; 0 in-process */
	uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
	uint64_t busy_ns; /* spent stepping */
	uint64_t max_section_ns;
	uint64_t cycles, instructions; /* valid only if counted */
	bool counted;
	bool out_of_range;
};

/*
 * Row k of @inputs holds the inputs at step k; the last one is held from there
 * on. A row of @rows is the states and then the outputs, taken after every
 * @every-th step. A bare network has no states: N points are N - 1 steps with
 * HRPINN_FIRST_ROW.
 */
struct hrpinn_rollout {
	double *state; /* in: the start; out: the last finite state */
	uint64_t steps;
	const float *inputs;
	uint64_t input_rows; /* at least 1 if the program has inputs */
	float *rows; /* room for steps / every rows, and the first row if asked */
	uint64_t every; /* 0 for no rows */
	uint32_t flags;
};

/*
 * Fails with -ERANGE when step result->steps + 1 leaves the finite numbers,
 * with -EDOM for a state or input that is not finite, and in the kernel, with
 * -EINTR when a signal handler runs. The state and the rows up to there are valid.
 * @result may be NULL.
 */
int hrpinn_rollout(struct hrpinn *program, const struct hrpinn_rollout *rollout,
		   struct hrpinn_result *result);

/*
 * One step under held @inputs, which goes on from the handle's last. @outputs may be NULL. They are
 * for the new state or, if the program's outputs come first, for the old one.
 */
int hrpinn_step(struct hrpinn *program, double *state, const float *inputs, float *outputs);

/* How one trajectory of a batch ended. */
struct hrpinn_outcome {
	uint64_t steps; /* completed */
	uint64_t rows; /* written; the rest of its rows are left as they were */
	uint32_t error; /* 0, ERANGE or EDOM, as from hrpinn_rollout() */
	uint32_t out_of_range; /* 0 or 1 */
};

/* @count rollouts from one state. Each has its own inputs and rows, after the last one's. */
struct hrpinn_batch {
	const double *state;
	uint64_t count;
	uint64_t steps; /* of each */
	const float *inputs; /* [count][input_rows][inputs] */
	uint64_t input_rows; /* of each */
	float *rows; /* [count][steps / every, and the first row if asked][states + outputs] */
	uint64_t every; /* 0 for no rows */
	double *finals; /* [count][states]: the last finite states; may be NULL */
	struct hrpinn_outcome *outcomes; /* [count]; may be NULL */
	uint32_t flags;
};

/*
 * A fault ends only its own trajectory and shows in its outcome. Without
 * outcomes to show it in, the call finishes the others and fails with -ERANGE.
 */
int hrpinn_batch(struct hrpinn *program, const struct hrpinn_batch *batch,
		 struct hrpinn_result *result);

/* The same calls with inputs, outputs and rows in double precision. */
struct hrpinn_rollout_double {
	double *state;
	uint64_t steps;
	const double *inputs;
	uint64_t input_rows;
	double *rows;
	uint64_t every;
	uint32_t flags;
};

struct hrpinn_batch_double {
	const double *state;
	uint64_t count;
	uint64_t steps;
	const double *inputs;
	uint64_t input_rows;
	double *rows;
	uint64_t every;
	double *finals;
	struct hrpinn_outcome *outcomes;
	uint32_t flags;
};

int hrpinn_step_double(struct hrpinn *program, double *state, const double *inputs,
		       double *outputs);
int hrpinn_rollout_double(struct hrpinn *program, const struct hrpinn_rollout_double *rollout,
			  struct hrpinn_result *result);
int hrpinn_batch_double(struct hrpinn *program, const struct hrpinn_batch_double *batch,
			struct hrpinn_result *result);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_H */
