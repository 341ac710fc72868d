/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Loops for tests. A helper that fails ends the process. */
#ifndef HRPINN_TESTS_PERIODIC_H
#define HRPINN_TESTS_PERIODIC_H

#include "kernel.h"
#include "runtime/hrpinn_loop.h"

/* A period that the guest can keep, whatever the model's step, and endless patience. */
struct hrpinn_loop_config quick_config(void);
/* Makes the loops below run in @context, and sets section_us to what an emulator needs. */
void use_context(enum hrpinn_loop_context context);
/* NULL and errno if the loop is refused. */
struct hrpinn_loop *try_loop(const char *plant, enum hrpinn_backend backend,
			     const struct hrpinn_loop_config *config);
/* The same with @options, whose context is then filled in, and the text of a ports file or NULL. */
struct hrpinn_loop *try_loop_with(const char *plant, const struct hrpinn_loop_config *config,
				  struct hrpinn_loop_options options, const char *ports);
struct hrpinn_loop *started_loop(const char *plant, enum hrpinn_backend backend,
				 const struct hrpinn_loop_config *config);
/* Waits for the next row; NULL if the loop has ended. */
const struct hrpinn_loop_row *next_row(struct hrpinn_loop *loop, uint64_t *lost);
/* Reads to the end, and gives that as hrpinn_loop_read() does. */
int read_to_end(struct hrpinn_loop *loop);
/* Takes the second CPU offline or brings it back. False if this guest cannot. */
bool plug_second_cpu(bool online);
/* Takes the system as far as freezing its tasks, and back. False if this guest cannot. */
bool rehearse_suspend(void);

#endif /* HRPINN_TESTS_PERIODIC_H */
