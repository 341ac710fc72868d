/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The periodic loop.
 *
 * Every loop has a real-time thread, bound to its CPU, from its creation to its end. The
 * thread either serves the periods itself, or lends them to the interrupt of a pinned timer
 * or of a trigger, and sleeps. It takes them back to end the loop, or when a swap makes them
 * too long for an interrupt. So one context at a time owns the period and the ports, always
 * on that CPU, and neither needs a lock.
 *
 * Locks nest in this order: a loop's ports_lock, its ports' device, admission's lock; and a
 * loop's lock, admission's lock.
 */
#ifndef HRPINN_LOOP_LOOP_H
#define HRPINN_LOOP_LOOP_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mutex.h>
#include <linux/smp.h>
#include <linux/wait.h>

#include "../engine/period.h"
#include "../fpu.h"
#include "../loop.h"
#include "../memory.h"
#include "../ports/ports.h"

/**
 * struct hrpinn_loop_model - a program as a loop runs it
 * @stepper: for the period
 * @runner: owns what that borrows
 * @work_ns: what a period of it needs, with the ports that never sleep
 */
struct hrpinn_loop_model {
	struct hrpinn_stepper stepper;
	struct hrpinn_runner *runner;
	u64 work_ns;
};

/**
 * struct hrpinn_loop_sleep - how the thread sleeps between periods
 * @timer: wakes it
 * @armed_ns: the time that @timer is set for, or 0
 * @fired_ns: the last time for which it woke the thread
 * @wanted_ns: the last time that the thread went to sleep for
 */
struct hrpinn_loop_sleep {
	struct hrtimer timer;
	u64 armed_ns;
	u64 fired_ns;
	u64 wanted_ns;
};

/**
 * struct hrpinn_loop_trigger - the edges that start periods in place of the timer
 * @listening: edges count
 * @start_ns: edges before this do not
 * @edges: so far, stored with release after @edge_ns
 * @edge_ns: when the last one came
 * @earned_ns: until when they would have lasted at the highest rate allowed
 * @taken: edges that were served or counted as missed
 * @watchdog: ends the loop if the edges stop
 * @call: brings an edge over from the CPU that took its interrupt
 */
struct hrpinn_loop_trigger {
	bool listening;
	u64 start_ns;
	u64 edges;
	u64 edge_ns;
	u64 earned_ns;
	u64 taken;
	struct hrtimer watchdog;
	call_single_data_t call;
};

/**
 * struct hrpinn_loop - a loop, which lives as long as its file
 * @saved: the registers of whatever a period interrupts
 * @ports: or NULL
 * @creator: whose process's death ends the loop
 * @thread: until it is stopped; under admission's lock
 * @halt: why the loop is to end, from outside its period; the first cause stays
 * @halt_port: the port that gave that cause, counted from 1; or 0
 * @context: where periods are to run; under admission's lock
 * @in_interrupt: where they do; set at the start, and then the thread's to clear
 * @started: stored with release, once the first deadline is set
 * @ended: the end is published; unlike the mapping's, this can be trusted
 * @respond_ns: with an early timer: how long before the deadline a period must begin
 * @masked_ns: how long a period may keep interrupts off, or 0; under admission's lock
 * @reserved_ns: of each period; likewise
 * @node: in the list of admitted loops; likewise
 * @timer: whose interrupt serves the periods
 * @sleep: the thread's
 * @trigger: used if the ports have one
 * @wait: woken after each row, and at the end
 * @lock: held to start and to change. Halting never takes it, so a change that
 *	waits for a period holds up neither close() nor CPU hotplug.
 * @ports_lock: held to close the ports
 * @model: the one that the period uses, but for an offer just taken; under @lock
 * @budget_ns: what the creator asked to reserve
 * @owner: the creator's descriptor table; only compared
 * @charge: for the mapping
 * @layout: constant
 * @options: constant
 * @period: its server's, from the start to the end, but for its offer
 * @config: constant
 */
struct hrpinn_loop {
	struct hrpinn_fpu_area saved;
	struct hrpinn_ports *ports;
	struct task_struct *creator;
	struct task_struct *thread;
	u32 halt;
	u32 halt_port;
	enum hrpinn_loop_context context;
	bool in_interrupt;
	bool started;
	bool ended;
	u64 respond_ns;
	u64 masked_ns;
	u64 reserved_ns;
	struct list_head node;
	struct hrtimer timer;
	struct hrpinn_loop_sleep sleep;
	struct hrpinn_loop_trigger trigger;
	wait_queue_head_t wait;
	struct mutex lock;
	struct mutex ports_lock;
	struct hrpinn_loop_model *model;
	u64 budget_ns;
	fl_owner_t owner;
	struct hrpinn_charge charge;
	struct hrpinn_loop_layout layout;
	struct hrpinn_loop_options options;
	struct hrpinn_period period;
	struct hrpinn_loop_config config;
};

static inline bool hrpinn_loop_ended(struct hrpinn_loop *loop)
{
	/* Pairs with the release in the thread's last act. */
	return smp_load_acquire(&loop->ended);
}

static inline bool hrpinn_loop_is_triggered(const struct hrpinn_loop *loop)
{
	return loop->ports && loop->ports->trigger;
}

static inline struct hrpinn_program *hrpinn_loop_program(const struct hrpinn_loop *loop)
{
	return container_of(loop->period.stepper, struct hrpinn_loop_model, stepper)
		->runner->program;
}

/* From any context: no period after this one writes a command. */
static inline void hrpinn_loop_ask_to_end(struct hrpinn_loop *loop, enum hrpinn_loop_end end,
					  u32 port)
{
	if (!cmpxchg(&loop->halt, HRPINN_END_NONE, end))
		WRITE_ONCE(loop->halt_port, port);
}

/* Throughout, a refusal leaves static text in @cause. */

/* file.c: takes over @loop, even on failure. Gives a file that is not yet installed. */
struct file *hrpinn_loop_file(struct hrpinn_loop *loop);

/* create.c: takes a loop at any stage of its making. */
void hrpinn_loop_destroy(struct hrpinn_loop *loop);
/* Ends the loop and lets go of its hardware. May be repeated. */
void hrpinn_loop_close(struct hrpinn_loop *loop);

/* change.c */
struct hrpinn_loop_model *hrpinn_loop_model_create(struct hrpinn_program *program);
/* Accepts NULL and an ERR_PTR(). */
void hrpinn_loop_model_destroy(struct hrpinn_loop_model *model);
int hrpinn_loop_change(struct hrpinn_loop *loop, const struct hrpinn_loop_change *request,
		       const char **cause);

/* serve.c: one period. Gives the time at which it ended, or 0 after the last. */
u64 hrpinn_serve_in_thread(struct hrpinn_loop *loop);
/* In a hard interrupt on the loop's CPU. */
u64 hrpinn_serve_in_interrupt(struct hrpinn_loop *loop);

/* interrupt.c: for the thread. Once it has stopped them, no period runs. */
void hrpinn_interrupt_start(struct hrpinn_loop *loop);
void hrpinn_interrupt_stop(struct hrpinn_loop *loop);

/* trigger.c: listening is for the thread to start and stop. */
void hrpinn_trigger_init(struct hrpinn_loop *loop);
void hrpinn_trigger_listen(struct hrpinn_loop *loop);
void hrpinn_trigger_stop(struct hrpinn_loop *loop);
/* For the port. */
bool hrpinn_trigger_edge(void *loop);
/* Makes the newest edge the next period's deadline. False if there is no new one. */
bool hrpinn_trigger_take(struct hrpinn_loop *loop);
/* Returns once whatever the loop's CPU was doing in an interrupt, or had been asked to, is done. */
void hrpinn_trigger_flush(struct hrpinn_loop *loop);

/* thread.c: the thread waits for @loop->started. Stopping one that is gone does nothing. */
int hrpinn_thread_create(struct hrpinn_loop *loop);
void hrpinn_thread_stop(struct hrpinn_loop *loop);

/* measure.c: what a period costs beyond its own work, in each enum hrpinn_loop_context. */
extern unsigned long hrpinn_overhead_ns[HRPINN_CONTEXT_THREAD + 1];
void hrpinn_measure_overhead(void);
/* Sets @model->work_ns. */
int hrpinn_measure_work(const struct hrpinn_loop *loop, struct hrpinn_loop_model *model);
/* The longest that the loop's CPU took, in many tries, to answer a timer in @context. */
u64 hrpinn_measure_latency(const struct hrpinn_loop *loop, enum hrpinn_loop_context context);

/* admission.c: checks the caller's right to the priority and the CPU, and picks the default CPU. */
int hrpinn_loop_place(struct hrpinn_loop_config *config, const char **cause);
/* Chooses the context as far as that does not depend on a period's length. */
int hrpinn_loop_choose_context(struct hrpinn_loop *loop, const char **cause);
/*
 * Sets the loop's share of its CPU for periods of @work_ns, and its context. From the first
 * success on, the system's events halt it.
 */
int hrpinn_loop_reserve(struct hrpinn_loop *loop, u64 work_ns, const char **cause);
/* Fails with -EALREADY or -ESHUTDOWN. */
int hrpinn_loop_start(struct hrpinn_loop *loop, u64 start_ns);
/* Returns once the actuators are safe, the thread is gone and its share is free. May be repeated. */
void hrpinn_loop_halt(struct hrpinn_loop *loop, enum hrpinn_loop_end end, u32 port);
/* The same for every loop on @cpu, or on any if that is negative. */
void hrpinn_loops_halt(int cpu, enum hrpinn_loop_end end);
/* While @cause is not NULL, it is why no loop is admitted. */
void hrpinn_loops_refuse(const char *cause);
/* With the other CPUs stopped. */
void hrpinn_loops_panic(void);

#endif /* HRPINN_LOOP_LOOP_H */
