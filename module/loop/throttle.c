// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Admission rests on measurements, which a slower clock or a slow port can outdate, and says
 * nothing of catching up. So each CPU also has a leaky bucket: a period fills it with the time
 * that it took, and it drains at the share that loops may have. Periods wait while it is too
 * full, those that are late first. Whatever the loops do, the rest of the CPU stays free.
 */
#include <linux/percpu.h>

#include "loop.h"

#define DEPTH_NS (2 * NSEC_PER_MSEC)

/* When the bucket will be empty. An interrupt amid an update costs it one period's time. */
static DEFINE_PER_CPU(u64, empty_ns);

void hrpinn_throttle_charge(u64 start_ns, u64 end_ns, enum hrpinn_loop_context context)
{
	u64 ns = end_ns - start_ns + hrpinn_overhead_ns[context];
	u64 *empty = raw_cpu_ptr(&empty_ns);

	WRITE_ONCE(*empty,
		   max(READ_ONCE(*empty), start_ns) + ns * 100 / HRPINN_LOOP_MAX_LOAD_PERCENT);
}

u64 hrpinn_throttle_until(bool late)
{
	u64 empty = READ_ONCE(*raw_cpu_ptr(&empty_ns)), depth = late ? DEPTH_NS / 2 : DEPTH_NS;

	return empty > depth ? empty - depth : 0;
}
