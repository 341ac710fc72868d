// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "harness.h"

__attribute__((noipa)) void u74_begin(void)
{
}

__attribute__((noipa)) void u74_end(void)
{
}

void measure(struct hrpinn_machine *machine, struct hrpinn_run *run, __u32 steps)
{
	u74_begin();
	hrpinn_machine_run(machine, run, steps);
	u74_end();
}
