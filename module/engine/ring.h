/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Both ends of the ring protocol that uapi/hrpinn_loop.h describes. A slot is
 * aligned to 8 bytes and starts with its sequence number.
 */
#ifndef HRPINN_RING_H
#define HRPINN_RING_H

#include "../../uapi/hrpinn_loop.h"
#include "engine.h"

#ifdef __KERNEL__
#include <linux/atomic.h>
#include <linux/bitops.h>
#else
/* The kernel's primitives, for the process. */
#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
/* Later accesses stay after it. */
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
/* Earlier accesses stay before it. */
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
/* Orders loads. */
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
/* Orders stores. */
#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)
/* Orders everything. */
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define xchg(pointer, value) __atomic_exchange_n(pointer, value, __ATOMIC_SEQ_CST)
#define fls64(x) ((x) ? 64 - __builtin_clzll(x) : 0)
#endif

/* Private to each side: the other cannot change where slots are. */
struct hrpinn_ring {
	char *slots;
	__u64 *count;
	__u32 size;
	__u32 mask;
};

static inline void *hrpinn_ring_slot(const struct hrpinn_ring *ring, __u64 n)
{
	return ring->slots + (n & ring->mask) * ring->size;
}

static inline __u64 hrpinn_ring_count(const struct hrpinn_ring *ring)
{
	/* Pairs with hrpinn_ring_publish(). */
	return smp_load_acquire(ring->count);
}

/* Gives the slot of entry @n to fill in. */
static inline void *hrpinn_ring_claim(const struct hrpinn_ring *ring, __u64 n)
{
	__u64 *sequence = hrpinn_ring_slot(ring, n);

	WRITE_ONCE(*sequence, 0);
	/* A reader that sees any new field then sees that the old sequence is gone. */
	smp_wmb();
	return sequence;
}

static inline void hrpinn_ring_publish(const struct hrpinn_ring *ring, void *slot, __u64 n)
{
	__u64 *sequence = slot;

	/* Pairs with hrpinn_ring_holds(). */
	smp_store_release(sequence, n);
	/* Pairs with hrpinn_ring_count(). */
	smp_store_release(ring->count, n);
}

/* Before copying a slot. */
static inline bool hrpinn_ring_holds(const void *slot, __u64 n)
{
	/* Pairs with hrpinn_ring_publish(). */
	return smp_load_acquire((const __u64 *)slot) == n;
}

/* After copying it: whether the copy is whole. */
static inline bool hrpinn_ring_still_holds(const void *slot, __u64 n)
{
	/* Pairs with hrpinn_ring_claim(). */
	smp_rmb();
	return READ_ONCE(*(const __u64 *)slot) == n;
}

/* Floats as the words they are: few of them, and where there may be no floating-point unit. */
static inline void hrpinn_ring_copy(float *to, const float *from, __u32 count)
{
	typedef __u32 __attribute__((may_alias)) word;
	__u32 i;

	for (i = 0; i < count; i++)
		WRITE_ONCE(((word *)to)[i], READ_ONCE(((const word *)from)[i]));
}

static inline void hrpinn_ring_copy_doubles(double *to, const double *from, __u32 count)
{
	typedef __u64 __attribute__((may_alias)) word;
	__u32 i;

	for (i = 0; i < count; i++)
		WRITE_ONCE(((word *)to)[i], READ_ONCE(((const word *)from)[i]));
}

/* Where a row of @count values has them as doubles, in bytes. */
static inline __u32 hrpinn_row_doubles(__u32 count)
{
	return sizeof(struct hrpinn_loop_row) + (count + 1) / 2 * sizeof(double);
}

#endif /* HRPINN_RING_H */
