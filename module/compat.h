/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Differences between kernel versions. */
#ifndef HRPINN_COMPAT_H
#define HRPINN_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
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

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define HRPINN_IMPORT_NS(name) MODULE_IMPORT_NS(name)
#else
#define HRPINN_IMPORT_NS(name) MODULE_IMPORT_NS(#name)
#endif

/* @match must give 0 for every chip, so that none is held afterwards. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
#define hrpinn_gpio_for_each_chip(data, match) gpiochip_find(data, match)
#else
#define hrpinn_gpio_for_each_chip(data, match) gpio_device_find(data, match)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 9, 0)
#define HRPINN_GPIO_MATCH_DATA void *
#else
#define HRPINN_GPIO_MATCH_DATA const void *
#endif

/* Setting a line tells of a failure only since 6.15. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 15, 0)
#define hrpinn_gpio_status(call) ((call), 0)
#else
#define hrpinn_gpio_status(call) (call)
#endif

/* Before 6.8 any PWM may sleep. Stable releases have taken in some of these names. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 8, 0)
#define pwm_might_sleep(pwm) true
#define pwm_apply_atomic(pwm, state) (-EOPNOTSUPP)
#define pwm_apply_might_sleep(pwm, state) pwm_apply_state(pwm, state)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 9, 0)
#define pwmchip_parent(chip) ((chip)->dev)
#endif

/* Set as soon as a fatal signal is sent, long before the files are closed. */
#ifdef SIGNAL_GROUP_COREDUMP
#define HRPINN_GROUP_DYING (SIGNAL_GROUP_EXIT | SIGNAL_GROUP_COREDUMP)
#else
#define HRPINN_GROUP_DYING SIGNAL_GROUP_EXIT
#endif

#endif /* HRPINN_COMPAT_H */
