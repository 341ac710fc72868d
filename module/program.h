/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_PROGRAM_H
#define HRPINN_PROGRAM_H

#include <linux/kref.h>
#include <linux/list.h>
#include <linux/uidgid.h>

#include "../uapi/hrpinn.h"
#include "engine/engine.h"

/*
 * A verified image. Each descriptor bound to it, each loop or driver that runs
 * it, and its name, if it has one, hold a reference. Unloading or replacing a
 * name therefore never disturbs whoever is running the program.
 *
 * @name and @kept belong to registry.c and its lock. All else is constant.
 */
struct hrpinn_program {
	const struct hrpinn_header *header;
	u32 id;
	u32 cost[HRPINN_ENTRIES];
	const struct native_code *native; /* or NULL */
	struct module *native_module;
	kuid_t owner;
	struct kref references;
	struct list_head kept;
	char name[HRPINN_NAME_SIZE];
};

/* @verdict->cause is set if it was the verifier that refused. Gives an ERR_PTR(). */
struct hrpinn_program *hrpinn_program_load(const void __user *image, u64 size,
					   struct hrpinn_verdict *verdict);

static inline struct hrpinn_program *hrpinn_program_get(struct hrpinn_program *program)
{
	kref_get(&program->references);
	return program;
}

/* May sleep. */
void hrpinn_program_put(struct hrpinn_program *program);

/* For the module's exit, once every program is gone. */
void hrpinn_programs_exit(void);

/* A program and a machine to run it on, for one thread at a time. */
struct hrpinn_runner {
	struct hrpinn_program *program;
	struct hrpinn_machine *machine;
};

/* Takes a reference of its own, and charges the calling user. Gives an ERR_PTR(). */
struct hrpinn_runner *hrpinn_runner_create(struct hrpinn_program *program);
/* May sleep. Accepts NULL. */
void hrpinn_runner_destroy(struct hrpinn_runner *runner);

#endif /* HRPINN_PROGRAM_H */
