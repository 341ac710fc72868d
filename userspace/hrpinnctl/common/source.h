/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Opens what a command's MODEL names, on the backend and with the parameters that the user chose. */
#ifndef HRPINN_SOURCE_H
#define HRPINN_SOURCE_H

#include "hrpinnctl/common/cli.h"
#include "uapi/hrpinn_program.h"

/* By enum hrpinn_runner_backend, and ending in NULL. The second leaves out the reference. */
extern const char *const source_backends[];
extern const char *const source_engines[];

/* All zeros is the whole model in the kernel, compiled by the defaults. */
struct source_options {
	struct hrpinn_runner_options runner;
	struct strings settings;
	bool kernel_only; /* the command has no --backend to suggest */
};

#define OPT_BACKEND(options, default_name)                                 \
	OPT_CHOICE("backend", &(options)->runner.backend, source_backends, \
		   "where to compute (default: " default_name ")")
#define OPT_ENGINE(options)                                               \
	OPT_CHOICE("backend", &(options)->runner.backend, source_engines, \
		   "where to compute (default: kernel)")
#define OPT_COMPILE(options)                                                         \
	OPT_FLAG("layers", &(options)->runner.compile.layers_only,                   \
		 "never replace a network of few inputs by a table"),                \
		OPT_INTEGER("budget", &(options)->runner.compile.budget, "BYTES", 1, \
			    HRPINN_MAX_PROGRAM_SIZE,                                 \
			    "most memory for such a table (default: 524288)")
#define OPT_NATIVE(options)                           \
	OPT_FLAG("native", &(options)->runner.native, \
		 "build machine code and run that, in place of the interpreter")
#define OPT_SET(options)                                 \
	OPT_STRINGS("set", &(options)->settings, "LIST", \
		    "give parameters other values: mass=0.9,drag=0.1; may be repeated")

/* As hrpinn_runner_open(). Notes on stderr if a residual is untrained. */
struct hrpinn_runner *source_open(const char *source, const struct source_options *options);
/* As hrpinn_model_read(), with the parameters of @options. */
struct hrpinn_model *source_read(const char *path, const struct source_options *options);
/* As hrpinn_runner_create(). A NULL @model passes on the failure to make it. */
struct hrpinn_runner *source_create(const struct hrpinn_model *model,
				    const struct source_options *options);

/* Gives each parameter in @lists, as @option spells them, to the one of @models that has it. */
int source_set(struct hrpinn_model *const *models, int count, const char *option,
	       const struct strings *lists);

/* Fails for a bare network, which has nothing to step. */
int source_need_states(const struct hrpinn_runner *runner);
/* Says on stderr that a run left the range that the network was trained on. */
void source_note_range(const struct hrpinn_runner *runner);

static inline void close_runner_indirect(struct hrpinn_runner **runner)
{
	hrpinn_runner_close(*runner);
}

static inline void free_model_indirect(struct hrpinn_model **model)
{
	hrpinn_model_free(*model);
}

#define __autoclose __attribute__((cleanup(close_runner_indirect)))
#define __autofree_model __attribute__((cleanup(free_model_indirect)))

#endif /* HRPINN_SOURCE_H */
