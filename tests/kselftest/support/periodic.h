/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Loops for tests. A helper that fails ends the process. */
#ifndef HRPINN_TESTS_PERIODIC_H
#define HRPINN_TESTS_PERIODIC_H

#include "kernel.h"
#include "runtime/hrpinn_loop.h"

/* A period that the guest can keep, whatever the model's step, and endless patience. */
struct hrpinn_loop_config quick_config(void);
/* NULL and errno if the loop is refused. */
struct hrpinn_loop *try_loop(const char *plant, enum hrpinn_backend backend,
			     const struct hrpinn_loop_config *config);
struct hrpinn_loop *started_loop(const char *plant, enum hrpinn_backend backend,
				 const struct hrpinn_loop_config *config);
/* Waits for the next row; NULL if the loop has ended. */
const struct hrpinn_loop_row *next_row(struct hrpinn_loop *loop, uint64_t *lost);
/* Reads to the end, and gives that as hrpinn_loop_read() does. */
int read_to_end(struct hrpinn_loop *loop);

#endif /* HRPINN_TESTS_PERIODIC_H */
