// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "harness.h"

__attribute__((noipa)) void u74_begin(void)
{
}

__attribute__((noipa)) void u74_end(void)
{
}

void measure(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps, bool single)
{
	u74_begin();
	if (!single)
		hrpinn_machine_run(machine, run, steps);
	while (single && steps-- && !run->fault)
		run->fault = hrpinn_machine_step(machine, run->state, run->inputs, run->rows);
	u74_end();
}
