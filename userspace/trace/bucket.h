/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The buckets of a latency histogram, for BPF programs and their readers alike. */
#ifndef HRPINN_BUCKET_H
#define HRPINN_BUCKET_H

#include <linux/types.h>

/* A bucket is at most a sixteenth of its start wide. The last also takes all above 18 minutes. */
#define BUCKETS_PER_OCTAVE 16
#define BUCKETS (37 * BUCKETS_PER_OCTAVE)

static inline __u32 bucket_of(__u64 ns)
{
	__u32 octave = 0;

	for (int shift = 32; shift; shift /= 2) {
		if (ns >> shift >= BUCKETS_PER_OCTAVE) {
			ns >>= shift;
			octave += shift;
		}
	}
	ns += (__u64)octave * BUCKETS_PER_OCTAVE;
	return ns < BUCKETS ? ns : BUCKETS - 1;
}

static inline __u64 bucket_start(__u32 bucket)
{
	if (bucket < BUCKETS_PER_OCTAVE)
		return bucket;
	return (__u64)(BUCKETS_PER_OCTAVE + bucket % BUCKETS_PER_OCTAVE)
	       << (bucket / BUCKETS_PER_OCTAVE - 1);
}

#endif /* HRPINN_BUCKET_H */
