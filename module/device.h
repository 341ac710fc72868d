/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_DEVICE_H
#define HRPINN_DEVICE_H

#include <linux/mutex.h>

#include "program.h"

struct hrpinn_workspace;

/**
 * struct hrpinn_file - an open descriptor
 * @lock: held by calls that bind or run the program. They may fault on user
 *	memory under it, so mmap() must not take it.
 * @program: set once, with @workspace; read it through hrpinn_file_program()
 * @workspace: what steps, rollouts and batches work in; under @lock
 */
struct hrpinn_file {
	struct mutex lock;
	struct hrpinn_program *program;
	struct hrpinn_workspace *workspace;
};

/* NULL until the descriptor is bound, which callers report as -EBADFD. Borrowed from @file. */
static inline struct hrpinn_program *hrpinn_file_program(struct hrpinn_file *file)
{
	/* Pairs with the release in bind(). */
	return smp_load_acquire(&file->program);
}

/* A reference to the program of another descriptor, or -EBADF or -EBADFD as an ERR_PTR(). */
struct hrpinn_program *hrpinn_program_of_fd(int fd);

int hrpinn_device_register(void);
void hrpinn_device_unregister(void);

#endif /* HRPINN_DEVICE_H */
