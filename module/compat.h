/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Differences between kernel versions. */
#ifndef HRPINN_COMPAT_H
#define HRPINN_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/version.h>

#if !defined(CONFIG_64BIT) || defined(CONFIG_CPU_BIG_ENDIAN)
#error "hrpinn needs a 64-bit little-endian kernel"
#endif

#ifndef CONFIG_PERF_EVENTS
#error "hrpinn needs a kernel with CONFIG_PERF_EVENTS"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
/* Renamed, in case a vendor or a stable release has taken in the real one. */
#define hrtimer_setup hrpinn_hrtimer_setup
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#endif /* HRPINN_COMPAT_H */
