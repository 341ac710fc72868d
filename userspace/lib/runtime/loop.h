/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the library's own files know about a loop. */
#ifndef HRPINN_LIB_LOOP_H
#define HRPINN_LIB_LOOP_H

#include "runtime/hrpinn_loop.h"
#include "module/engine/period.h"

/* A ports file: where it is, its ports with the line and signal of each, and a trigger's timeout. */
struct hrpinn_ports_file {
	char *path;
	uint32_t count;
	uint64_t trigger_ns;
	unsigned int line[HRPINN_MAX_PORTS];
	char signal[HRPINN_MAX_PORTS][HRPINN_SIGNAL_NAME_SIZE];
	struct hrpinn_port_spec spec[HRPINN_MAX_PORTS];
};

/* Gives a file to free with hrpinn_ports_file_free(), which accepts NULL. */
struct hrpinn_ports_file *hrpinn_ports_file_read(const struct hrpinn *program,
						 const struct hrpinn_loop_observer *observer,
						 const char *path);
void hrpinn_ports_file_free(struct hrpinn_ports_file *file);

/* The state or output that a measurement of @column is of. */
static inline const char *hrpinn_measured_name(const struct hrpinn *program, uint32_t column)
{
	const struct hrpinn_info *info = hrpinn_info(program);

	return hrpinn_signal_name(program, column < info->states ? column : column + info->inputs);
}

/*
 * @create sets the loop's configuration, options, layout and mapping; @destroy undoes as
 * much of that as was done. @state and @inputs may be NULL. @change takes a NULL @program
 * to keep the present one. All that return int do so as the public calls.
 */
struct hrpinn_loop_backend {
	int (*create)(struct hrpinn_loop *loop, struct hrpinn *program, const double *state,
		      const double *inputs);
	void (*destroy)(struct hrpinn_loop *loop);
	int (*start)(struct hrpinn_loop *loop, uint64_t start_ns);
	void (*stop)(struct hrpinn_loop *loop);
	int (*change)(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		      const struct hrpinn_setting *settings, uint32_t count,
		      char cause[HRPINN_CAUSE_SIZE]);
	int (*wait)(struct hrpinn_loop *loop, int timeout_ms);
};

extern const struct hrpinn_loop_backend hrpinn_loop_in_kernel, hrpinn_loop_in_process;

/**
 * struct hrpinn_loop - a loop
 * @backend: runs it
 * @fd: the kernel's descriptor, or -1
 * @thread: the user backend's own, or NULL
 * @shared: the mapping
 * @samples: its ring of samples
 * @rows: its ring of rows
 * @inputs: of the program
 * @values: in a row
 * @ports: or NULL
 * @tuning: the parameters of the program that runs
 * @samples_written: the writer's count
 * @rows_read: the reader's
 * @row: the reader's copy of the last row
 * @layout: of the mapping
 * @options: as accepted
 * @config: likewise
 */
struct hrpinn_loop {
	const struct hrpinn_loop_backend *backend;
	int fd;
	struct hrpinn_loop_thread *thread;
	struct hrpinn_loop_shared *shared;
	struct hrpinn_ring samples, rows;
	uint32_t inputs;
	uint32_t values;
	struct hrpinn_ports_file *ports;
	struct hrpinn_tuning *tuning;
	uint64_t samples_written;
	uint64_t rows_read;
	struct hrpinn_loop_row *row;
	struct hrpinn_loop_layout layout;
	struct hrpinn_loop_options options;
	struct hrpinn_loop_config config;
};

/* Gives the parameters of @program to a loop that has not started. */
int hrpinn_loop_tune_like(struct hrpinn_loop *loop, const struct hrpinn *program);
void hrpinn_tuning_free(struct hrpinn_tuning *tuning);

/* Explains a backend's result @ret, which passes through. @cause may be empty. */
int hrpinn_loop_refusal(int ret, const char *action, const char *cause);

static inline const struct hrpinn_loop_backend *hrpinn_loop_backend_of(bool in_kernel)
{
	return in_kernel ? &hrpinn_loop_in_kernel : &hrpinn_loop_in_process;
}

static inline uint32_t hrpinn_loop_end(const struct hrpinn_loop *loop)
{
	/* Pairs with hrpinn_period_end(). */
	return smp_load_acquire(&loop->shared->end);
}

/* Whether a read would give anything but -EAGAIN. */
static inline bool hrpinn_loop_ready(const struct hrpinn_loop *loop)
{
	return hrpinn_ring_count(&loop->rows) > loop->rows_read || hrpinn_loop_end(loop);
}

#endif /* HRPINN_LIB_LOOP_H */
