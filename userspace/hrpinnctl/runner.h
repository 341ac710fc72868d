/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A runner is what a command's MODEL names, ready to step on the backend that the user chose. */
#ifndef HRPINN_RUNNER_H
#define HRPINN_RUNNER_H

#include "hrpinnctl/common/cli.h"
#include "runtime/hrpinn.h"
#include "model/compile/compile.h"

enum backend {
	BACKEND_KERNEL = HRPINN_BACKEND_KERNEL,
	BACKEND_USER = HRPINN_BACKEND_USER,
	BACKEND_REFERENCE,
};

/* "kernel", "user", "reference", NULL */
extern const char *const backend_names[];
/* The same without the reference. */
extern const char *const engine_names[];

/* All zeros is the whole model in the kernel, compiled by the defaults. */
struct runner_options {
	int backend;
	enum compile_target target;
	bool layers_only;
	bool kernel_only; /* the command has no --backend to suggest */
	long budget;
};

#define OPT_BACKEND(options, default_name)                        \
	OPT_CHOICE("backend", &(options)->backend, backend_names, \
		   "where to compute (default: " default_name ")")
#define OPT_ENGINE(options)                                      \
	OPT_CHOICE("backend", &(options)->backend, engine_names, \
		   "where to compute (default: kernel)")
#define OPT_COMPILE(options)                                                                   \
	OPT_FLAG("layers", &(options)->layers_only,                                            \
		 "never replace a network of two inputs by a table of the plane"),             \
		OPT_INTEGER("budget", &(options)->budget, "BYTES", 1, HRPINN_MAX_PROGRAM_SIZE, \
			    "most memory for a table of the plane (default: 524288)")

struct runner {
	const char *source; /* the caller's text */
	struct runner_options options;
	struct model *model; /* NULL for a loaded name or a program file */
	struct program program; /* empty without a model, and on the reference backend */
	struct hrpinn *handle; /* NULL on the reference backend */
	struct hrpinn_info info; /* there, only the signal counts, the step and the flags */
	struct plant_signal *signal; /* states, inputs, outputs: their names and limits */
	struct reference *reference;
	double *tape;
};

/*
 * @source is a model, a plant description or a program file or, if there is no such
 * file, the name of a program in the kernel. Notes on stderr if a residual is untrained.
 */
struct runner *runner_open(const char *source, const struct runner_options *options);
/* The same thing on another backend, without reading or compiling it again. */
struct runner *runner_reopen(const struct runner *runner, enum backend backend);
/* Takes over @model, even on failure. */
struct runner *runner_create(struct model *model, const char *source,
			     const struct runner_options *options);
void runner_close(struct runner *runner);

static inline void runner_close_indirect(struct runner **runner)
{
	runner_close(*runner);
}

#define __autoclose __attribute__((cleanup(runner_close_indirect)))

/* Whether the last failure to open something in the kernel was for want of the device. */
bool runner_lacks_device(void);

/* Fails for a bare network, which has nothing to step. */
int runner_need_states(const struct runner *runner);

/* hrpinn_rollout() on any backend. The reference takes no flag but HRPINN_FIRST_ROW. */
int runner_rollout(struct runner *runner, const struct hrpinn_rollout *rollout,
		   struct hrpinn_result *result);
/* hrpinn_step() on any backend. */
int runner_step(struct runner *runner, double *state, const float *inputs, float *outputs);

/* Where to exercise a state or input: where the network was trained, if that is known. */
void runner_typical_range(const struct runner *runner, unsigned int i, double *low, double *high);

#endif /* HRPINN_RUNNER_H */
