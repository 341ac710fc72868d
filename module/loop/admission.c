// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who may have a loop on which CPU, in which context, and how much of it. */
#include <linux/capability.h>
#include <linux/cpu.h>
#include <linux/sched.h>
#include <linux/sched/prio.h>

#include "../pace.h"
#include "throttle.h"

#define WHOLE_CPU 1000000

/* Hotplug takes this under cpus_write_lock(), so nothing under it may wait for hotplug. */
static DEFINE_MUTEX(loops_lock);
static LIST_HEAD(loops);
static const char *refusal;

DEFINE_PER_CPU(u64, hrpinn_bucket_empty_ns);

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

static void set_context(struct hrpinn_loop *loop, enum hrpinn_loop_context context,
			enum hrpinn_loop_reason reason)
{
	WRITE_ONCE(loop->context, context);
	WRITE_ONCE(loop->period.shared->context, context);
	WRITE_ONCE(loop->period.shared->reason, reason);
}

static bool insists(const struct hrpinn_loop *loop)
{
	return loop->options.context == HRPINN_CONTEXT_INTERRUPT;
}

int hrpinn_loop_choose_context(struct hrpinn_loop *loop, const char **cause)
{
	enum hrpinn_loop_reason reason;
	int ret = -EOPNOTSUPP;

	if (loop->options.context == HRPINN_CONTEXT_THREAD) {
		reason = HRPINN_REASON_ASKED;
	} else if (!hrpinn_fpu_can_nest() || (IS_ENABLED(CONFIG_ARM64) && !insists(loop))) {
		reason = HRPINN_REASON_ARCHITECTURE;
		*cause = "on a CPU with SVE or SME, periods cannot run in the interrupt";
	} else if (loop->ports && loop->ports->sleeps) {
		reason = HRPINN_REASON_PORT;
		*cause = "a port may sleep, so periods cannot run in the interrupt";
	} else if (IS_ENABLED(CONFIG_PREEMPT_RT) && !insists(loop)) {
		reason = HRPINN_REASON_PREEMPT_RT;
	} else if (!ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN)) {
		reason = HRPINN_REASON_PRIVILEGE;
		*cause = "periods in the interrupt need CAP_SYS_ADMIN";
		ret = -EPERM;
	} else {
		set_context(loop, HRPINN_CONTEXT_INTERRUPT,
			    insists(loop) ? HRPINN_REASON_ASKED : HRPINN_REASON_FITS);
		return 0;
	}
	if (insists(loop))
		return ret;
	*cause = "";
	set_context(loop, HRPINN_CONTEXT_THREAD, reason);
	return 0;
}

static u64 share(const struct hrpinn_loop *loop, u64 budget_ns)
{
	return DIV_ROUND_UP(budget_ns * WHOLE_CPU, loop->config.period_ns);
}

/* What the other loops of a CPU have: of all its time, and of one stretch without interrupts. */
struct load {
	u64 share;
	u64 masked_ns;
};

static struct load load_beside(const struct hrpinn_loop *loop)
{
	struct hrpinn_loop *other;
	struct load load = {};

	lockdep_assert_held(&loops_lock);
	list_for_each_entry(other, &loops, node) {
		if (other == loop || other->config.cpu != loop->config.cpu ||
		    hrpinn_loop_ended(other))
			continue;
		load.share += share(other, other->reserved_ns);
		load.masked_ns += other->masked_ns;
	}
	return load;
}

/* Deadlines may coincide, and then one interrupt serves all of a CPU's loops. */
static int admit(struct hrpinn_loop *loop, u64 work_ns, const char **cause)
{
	u64 busy_ns = work_ns + loop->options.early_ns, budget_ns;
	enum hrpinn_loop_context context = loop->context;
	struct load load = load_beside(loop);

	if (context == HRPINN_CONTEXT_INTERRUPT && busy_ns > loop->masked_ns &&
	    load.masked_ns + busy_ns > hrpinn_section_limit_ns()) {
		if (insists(loop)) {
			*cause =
				"in the interrupt, the CPU's periods would take longer than section_us";
			return -EBUSY;
		}
		context = HRPINN_CONTEXT_THREAD;
	}
	budget_ns = max(loop->budget_ns, busy_ns + hrpinn_overhead_ns[context]);
	if (budget_ns > loop->reserved_ns &&
	    load.share + share(loop, budget_ns) > WHOLE_CPU / 100 * HRPINN_LOOP_MAX_LOAD_PERCENT) {
		*cause = "the CPU's loops would need more than 80% of it";
		return -EBUSY;
	}

	if (context != loop->context) {
		set_context(loop, context, HRPINN_REASON_LENGTH);
		wake_up_process(loop->thread);
	}
	WRITE_ONCE(loop->masked_ns, context == HRPINN_CONTEXT_INTERRUPT ? busy_ns : 0);
	loop->reserved_ns = budget_ns;
	if (list_empty(&loop->node))
		list_add_tail(&loop->node, &loops);
	return 0;
}

int hrpinn_loop_reserve(struct hrpinn_loop *loop, u64 work_ns, const char **cause)
{
	int ret = -EBUSY;

	mutex_lock(&loops_lock);
	if (!loop->thread)
		ret = -ESHUTDOWN;
	else if (refusal)
		*cause = refusal;
	/* It turns inactive before hotplug looks for its loops. */
	else if (!cpu_active(loop->config.cpu))
		*cause = "the CPU is going offline";
	else
		ret = admit(loop, work_ns, cause);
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
		hrpinn_period_start(&loop->period, start_ns, ktime_get_ns());
		loop->in_interrupt = loop->context == HRPINN_CONTEXT_INTERRUPT;
		/* Hands the period over to the thread. */
		smp_store_release(&loop->started, true);
		wake_up_process(loop->thread);
	}
	mutex_unlock(&loops_lock);
	return ret;
}

static void stop_loop(struct hrpinn_loop *loop)
{
	lockdep_assert_held(&loops_lock);
	hrpinn_thread_stop(loop);
	list_del_init(&loop->node);
}

/* It asks before it takes the lock, whose holder may be waiting for a slow port of another loop. */
void hrpinn_loop_halt(struct hrpinn_loop *loop, enum hrpinn_loop_end end, u32 port)
{
	hrpinn_loop_ask_to_end(loop, end, port);
	mutex_lock(&loops_lock);
	stop_loop(loop);
	mutex_unlock(&loops_lock);
}

void hrpinn_loops_halt(int cpu, enum hrpinn_loop_end end)
{
	struct hrpinn_loop *loop, *next;

	mutex_lock(&loops_lock);
	list_for_each_entry(loop, &loops, node)
		if (cpu < 0 || loop->config.cpu == cpu)
			hrpinn_loop_ask_to_end(loop, end, 0);
	list_for_each_entry_safe(loop, next, &loops, node)
		if (cpu < 0 || loop->config.cpu == cpu)
			stop_loop(loop);
	mutex_unlock(&loops_lock);
}

void hrpinn_loops_refuse(const char *cause)
{
	mutex_lock(&loops_lock);
	refusal = cause;
	mutex_unlock(&loops_lock);
}

/* A panic ends by switching interrupts on again, so the timer must find the loop halted. */
void hrpinn_loops_panic(void)
{
	struct hrpinn_loop *loop;

	list_for_each_entry(loop, &loops, node) {
		hrpinn_loop_ask_to_end(loop, HRPINN_END_REBOOT, 0);
		if (loop->ports)
			hrpinn_ports_make_safe(loop->ports, true);
	}
}
