/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The rig's record of what was written to it, as the file "log" in its debugfs folder has it. */
#ifndef HRPINN_RIG_LOG_H
#define HRPINN_RIG_LOG_H

#include <linux/types.h>

#define RIG_LOG_LENGTH 8192

enum rig_output {
	RIG_ENABLE, /* a level */
	RIG_DUTY, /* in millionths */
	RIG_DAC, /* a count */
	RIG_OUTPUTS
};

/* Write n is in entry n % RIG_LOG_LENGTH. */
struct rig_log {
	__u64 writes;
	struct rig_write {
		__u64 ns;
		__u32 output;
		__u32 value;
	} entry[RIG_LOG_LENGTH];
};

#endif /* HRPINN_RIG_LOG_H */
