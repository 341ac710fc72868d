/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What keeps the board busy, or idle, for the length of a window. */
#ifndef HRPINN_ENERGY_LOAD_H
#define HRPINN_ENERGY_LOAD_H

#include <sched.h>

#include "energy/recording.h"
#include "hrpinnctl/common/scenario.h"

struct load {
	enum window_kind kind;
	const char *name; /* a model, or a command for the shell */
	struct hrpinn_runner *runner;
	struct scenario scenario;
	double period;
	int cpu; /* for a loop */
	const cpu_set_t *allowed; /* for a command, which is not pinned */
};

/*
 * Runs for at least @seconds, and fills in all of @window but its frequencies and temperature.
 * Fails with -EINTR after Ctrl-C.
 */
int load_run(const struct load *load, double seconds, struct window *window);

#endif /* HRPINN_ENERGY_LOAD_H */
