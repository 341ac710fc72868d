/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The periodic loop. loop_file.c has its descriptor, loop_thread.c its thread,
 * and loop_cpu.c what concerns all the loops of a CPU.
 */
#ifndef HRPINN_LOOP_H
#define HRPINN_LOOP_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include "../engine/period.h"
#include "../memory.h"
#include "../program.h"

struct hrpinn_loop_model {
	struct hrpinn_stepper stepper;
	struct hrpinn_runner *runner;
};

/**
 * struct hrpinn_loop - a loop, which lives as long as its file
 * @cycle: the thread's, from the start to the end, but for its offer
 * @timer: wakes the thread
 * @armed_ns: the deadline that @timer is set for, or 0
 * @fired_ns: the last deadline for which it woke the thread
 * @wanted_ns: the last deadline that the thread went to sleep for
 * @started: stored with release, once the first deadline is set
 * @ended: the end is published; unlike the mapping's, this can be trusted
 * @halt: why the thread is being stopped
 * @wait: woken after each row, and at the end
 * @thread: until it is stopped; under loop_cpu.c's lock
 * @node: in the list of admitted loops; likewise
 * @reserved_ns: of each period; likewise
 * @lock: held to start and to swap. Halting never takes it, so a swap that
 *	waits for the thread holds up neither close() nor CPU hotplug.
 * @model: the one that the thread uses, but for an offer just taken; under @lock
 * @budget_ns: what the creator asked to reserve
 * @owner: the creator's descriptor table; only compared
 * @charge: for the mapping
 * @layout: constant
 * @config: constant
 */
struct hrpinn_loop {
	struct hrpinn_period cycle;
	struct hrtimer timer;
	u64 armed_ns;
	u64 fired_ns;
	u64 wanted_ns;
	bool started;
	bool ended;
	enum hrpinn_loop_end halt;
	wait_queue_head_t wait;
	struct task_struct *thread;
	struct list_head node;
	u64 reserved_ns;
	struct mutex lock;
	struct hrpinn_loop_model *model;
	u64 budget_ns;
	fl_owner_t owner;
	struct hrpinn_charge charge;
	struct hrpinn_loop_layout layout;
	struct hrpinn_loop_config config;
};

static inline bool hrpinn_loop_ended(struct hrpinn_loop *loop)
{
	/* Pairs with the release in the thread's last act. */
	return smp_load_acquire(&loop->ended);
}

/* loop_file.c: HRPINN_IOC_LOOP_CREATE. */
int hrpinn_loop_create(struct hrpinn_program *program, struct hrpinn_loop_create __user *argument);

/* loop_thread.c: the thread waits for @loop->started. Stopping one that is gone does nothing. */
int hrpinn_loop_thread_create(struct hrpinn_loop *loop);
void hrpinn_loop_thread_stop(struct hrpinn_loop *loop, enum hrpinn_loop_end end);
/* The CPU time that a period of @model needs, found before it is used; or a negative errno. */
s64 hrpinn_loop_measure(const struct hrpinn_loop *loop, const struct hrpinn_loop_model *model);

/* loop_cpu.c: a refusal leaves static text in @cause. */
int hrpinn_loop_register(void);
void hrpinn_loop_unregister(void);
/* Checks the caller's right to the priority and the CPU, and picks the default CPU. */
int hrpinn_loop_place(struct hrpinn_loop_config *config, const char **cause);
/* Sets the loop's share of its CPU. From the first success on, unplugging and suspend halt it. */
int hrpinn_loop_reserve(struct hrpinn_loop *loop, u64 budget_ns, const char **cause);
/* Fails with -EALREADY or -ESHUTDOWN. */
int hrpinn_loop_start(struct hrpinn_loop *loop, u64 start_ns);
/* Returns once the thread is gone and its share is free. May be repeated. */
void hrpinn_loop_halt(struct hrpinn_loop *loop);

#endif /* HRPINN_LOOP_H */
