// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What happens to the system that must end loops: unplugging, suspend, reboot and panic. */
#include <linux/cpu.h>
#include <linux/panic_notifier.h>
#include <linux/reboot.h>
#include <linux/suspend.h>

#include "loop.h"

#define ALL_CPUS (-1)

static enum cpuhp_state hotplug_state;

static int cpu_going_down(unsigned int cpu)
{
	hrpinn_loops_halt(cpu, HRPINN_END_CPU_OFFLINE);
	return 0;
}

/* CLOCK_MONOTONIC stands still in a suspend, so a loop that went on would never show the gap. */
static int power_event(struct notifier_block *block, unsigned long event, void *unused)
{
	bool suspending = event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
			  event == PM_RESTORE_PREPARE;

	hrpinn_loops_refuse(suspending ? "the system is going to sleep" : NULL);
	if (suspending)
		hrpinn_loops_halt(ALL_CPUS, HRPINN_END_SUSPEND);
	return NOTIFY_OK;
}

/* This comes before any device is shut down. */
static int reboot_event(struct notifier_block *block, unsigned long event, void *unused)
{
	hrpinn_loops_refuse("the system is going down");
	hrpinn_loops_halt(ALL_CPUS, HRPINN_END_REBOOT);
	return NOTIFY_OK;
}

static int panic_event(struct notifier_block *block, unsigned long event, void *unused)
{
	hrpinn_loops_panic();
	return NOTIFY_OK;
}

/* Ahead of notifiers that take their time. */
static struct notifier_block on_power = { .notifier_call = power_event, .priority = INT_MAX };
static struct notifier_block on_reboot = { .notifier_call = reboot_event, .priority = INT_MAX };
static struct notifier_block on_panic = { .notifier_call = panic_event, .priority = INT_MAX };

int hrpinn_loop_register(void)
{
	int ret = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "hrpinn/loop:online", NULL,
					    cpu_going_down);

	if (ret < 0)
		return ret;
	hotplug_state = ret;
	ret = hrpinn_ports_register();
	if (ret) {
		cpuhp_remove_state_nocalls(hotplug_state);
		return ret;
	}
	/* These fail only for a block that is already registered. */
	register_pm_notifier(&on_power);
	register_reboot_notifier(&on_reboot);
	atomic_notifier_chain_register(&panic_notifier_list, &on_panic);
	hrpinn_measure_overhead();
	return 0;
}

void hrpinn_loop_unregister(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &on_panic);
	unregister_reboot_notifier(&on_reboot);
	unregister_pm_notifier(&on_power);
	hrpinn_ports_unregister();
	cpuhp_remove_state_nocalls(hotplug_state);
}
