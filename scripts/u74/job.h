/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The file that u74-job writes and the harness maps: this, a program, then rows of inputs. */
#ifndef HRPINN_U74_JOB_H
#define HRPINN_U74_JOB_H

#include "../../uapi/hrpinn_program.h"

#define JOB_MAX_STEPS 2000

struct u74_job {
	double state[HRPINN_MAX_STATES];
	__u32 steps, input_rows;
	__u32 inputs; /* their offset in the file */
	__u32 size; /* of the file */
	__u32 single; /* each step is a call of its own */
} __attribute__((aligned(HRPINN_PROGRAM_ALIGN)));

#endif /* HRPINN_U74_JOB_H */
