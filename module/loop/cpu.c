// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who may have a loop on which CPU, how much of it, and what happens when it goes away. */
#include <linux/capability.h>
#include <linux/cpu.h>
#include <linux/sched.h>
#include <linux/sched/prio.h>
#include <linux/suspend.h>

#include "loop.h"

#define WHOLE_CPU 1000000
#define ALL_CPUS (-1)

/* Hotplug takes this under cpus_write_lock(), so nothing under it may wait for hotplug. */
static DEFINE_MUTEX(loops_lock);
static LIST_HEAD(loops);
static bool suspending;
static enum cpuhp_state hotplug_state;

int hrpinn_loop_place(struct hrpinn_loop_config *config, const char **cause)
{
	int cpu;

	if (config->priority < 1 || config->priority >= MAX_RT_PRIO) {
		*cause = "the priority is outside 1 to 99";
		return -EINVAL;
	}
	if (!capable(CAP_SYS_NICE)) {
		*cause = "a real-time thread needs CAP_SYS_NICE";
		return -EPERM;
	}
	if (config->cpu == -1)
		for_each_cpu_and(cpu, &current->cpus_mask, cpu_active_mask)
			config->cpu = cpu;
	if (config->cpu < 0 || config->cpu >= nr_cpu_ids || !cpu_active(config->cpu)) {
		*cause = "the CPU does not exist or is offline";
		return -EINVAL;
	}
	if (!cpumask_test_cpu(config->cpu, &current->cpus_mask)) {
		*cause = "the CPU is outside the caller's affinity mask";
		return -EPERM;
	}
	return 0;
}

static u64 share(const struct hrpinn_loop *loop, u64 budget_ns)
{
	return DIV_ROUND_UP(budget_ns * WHOLE_CPU, loop->config.period_ns);
}

static bool fits(const struct hrpinn_loop *loop, u64 budget_ns)
{
	u64 load = share(loop, budget_ns);
	struct hrpinn_loop *other;

	lockdep_assert_held(&loops_lock);
	list_for_each_entry(other, &loops, node)
		if (other != loop && other->config.cpu == loop->config.cpu &&
		    !hrpinn_loop_ended(other))
			load += share(other, other->reserved_ns);
	return load <= WHOLE_CPU / 100 * HRPINN_LOOP_MAX_LOAD_PERCENT;
}

int hrpinn_loop_reserve(struct hrpinn_loop *loop, u64 budget_ns, const char **cause)
{
	int ret = -EBUSY;

	mutex_lock(&loops_lock);
	if (!loop->thread) {
		ret = -ESHUTDOWN;
	} else if (suspending) {
		*cause = "the system is going to sleep";
	} else if (!cpu_active(loop->config.cpu)) {
		/* It turns inactive before cpu_going_down() looks for its loops. */
		*cause = "the CPU is going offline";
	} else if (budget_ns > loop->reserved_ns && !fits(loop, budget_ns)) {
		*cause = "the CPU's loops would need more than 80% of it";
	} else {
		loop->reserved_ns = budget_ns;
		list_move_tail(&loop->node, &loops);
		ret = 0;
	}
	mutex_unlock(&loops_lock);
	return ret;
}

int hrpinn_loop_start(struct hrpinn_loop *loop, u64 start_ns)
{
	int ret = 0;

	lockdep_assert_held(&loop->lock);
	mutex_lock(&loops_lock);
	if (hrpinn_loop_ended(loop)) {
		ret = -ESHUTDOWN;
	} else if (loop->started) {
		ret = -EALREADY;
	} else {
		hrpinn_period_start(&loop->cycle, start_ns, ktime_get_ns());
		/* Hands the cycle over to the thread. */
		smp_store_release(&loop->started, true);
		wake_up_process(loop->thread);
	}
	mutex_unlock(&loops_lock);
	return ret;
}

static void halt_loop(struct hrpinn_loop *loop, enum hrpinn_loop_end end)
{
	lockdep_assert_held(&loops_lock);
	hrpinn_loop_thread_stop(loop, end);
	list_del_init(&loop->node);
}

void hrpinn_loop_halt(struct hrpinn_loop *loop)
{
	mutex_lock(&loops_lock);
	halt_loop(loop, HRPINN_END_STOPPED);
	mutex_unlock(&loops_lock);
}

static void halt_all(int cpu, enum hrpinn_loop_end end)
{
	struct hrpinn_loop *loop, *next;

	list_for_each_entry_safe(loop, next, &loops, node)
		if (cpu == ALL_CPUS || loop->config.cpu == cpu)
			halt_loop(loop, end);
}

static int cpu_going_down(unsigned int cpu)
{
	mutex_lock(&loops_lock);
	halt_all(cpu, HRPINN_END_CPU_OFFLINE);
	mutex_unlock(&loops_lock);
	return 0;
}

/* CLOCK_MONOTONIC stands still in a suspend, so a loop that went on would never show the gap. */
static int power_event(struct notifier_block *block, unsigned long event, void *unused)
{
	mutex_lock(&loops_lock);
	suspending = event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
		     event == PM_RESTORE_PREPARE;
	if (suspending)
		halt_all(ALL_CPUS, HRPINN_END_SUSPEND);
	mutex_unlock(&loops_lock);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = power_event };

int hrpinn_loop_register(void)
{
	int ret = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "hrpinn/loop:online", NULL,
					    cpu_going_down);

	if (ret < 0)
		return ret;
	hotplug_state = ret;
	ret = register_pm_notifier(&power_notifier);
	if (ret)
		cpuhp_remove_state_nocalls(hotplug_state);
	return ret;
}

void hrpinn_loop_unregister(void)
{
	unregister_pm_notifier(&power_notifier);
	cpuhp_remove_state_nocalls(hotplug_state);
}
