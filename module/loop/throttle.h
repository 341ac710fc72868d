/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Admission rests on measurements, which a slower clock or a slow port can outdate, and says
 * nothing of catching up. So each CPU also has a leaky bucket: a period fills it with the time
 * that it took, and it drains at the share that loops may have. Periods wait while it is too
 * full, those that are late first. Whatever the loops do, the rest of the CPU stays free.
 */
#ifndef HRPINN_THROTTLE_H
#define HRPINN_THROTTLE_H

#include <linux/percpu.h>

#include "loop.h"

#define HRPINN_THROTTLE_DEPTH_NS (2 * NSEC_PER_MSEC)

/* When the bucket will be empty. An interrupt amid an update costs it one period's time. */
DECLARE_PER_CPU(u64, hrpinn_bucket_empty_ns);

static __always_inline void hrpinn_throttle_charge(u64 start_ns, u64 end_ns,
						   enum hrpinn_loop_context context)
{
	u64 ns = end_ns - start_ns + hrpinn_overhead_ns[context];
	u64 *empty_ns = raw_cpu_ptr(&hrpinn_bucket_empty_ns);

	start_ns = max(READ_ONCE(*empty_ns), start_ns);
	WRITE_ONCE(*empty_ns, start_ns + ns * 100 / HRPINN_LOOP_MAX_LOAD_PERCENT);
}

/* The earliest that this CPU can afford another period, which may be one that is @late. */
static __always_inline u64 hrpinn_throttle_until(bool late)
{
	u64 empty_ns = READ_ONCE(*raw_cpu_ptr(&hrpinn_bucket_empty_ns));
	u64 depth_ns = late ? HRPINN_THROTTLE_DEPTH_NS / 2 : HRPINN_THROTTLE_DEPTH_NS;

	return empty_ns > depth_ns ? empty_ns - depth_ns : 0;
}

#endif /* HRPINN_THROTTLE_H */
