// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "support/host/host.h"
#include "hrpinnctl/child.h"
#include "hrpinnctl/energy/load.h"
#include "runtime/hrpinn_loop.h"

/* A state that has decayed to zero toggles fewer bits, so each rollout starts afresh. */
#define ROLLOUT_STEPS 10000
#define ROLLOUT_CYCLES 20000000
#define NAP_SECONDS 0.25
#define FIRST_ROW_MS 2000 /* a short window may be over before the thread has started */

static double now(void)
{
	return (double)host_clock_ns(CLOCK_MONOTONIC) / 1e9;
}

static bool goes_on(double end)
{
	return now() < end && !cli_interrupted();
}

static void rest_until(double end)
{
	while (goes_on(end))
		usleep((useconds_t)(1e6 * fmin(fmax(end - now(), 0), NAP_SECONDS)));
}

/* Independent multiply-adds, which draw about what a model does. */
static void spin_until(double end)
{
	volatile float sums[8] = {};

	while (goes_on(end)) {
		for (int i = 0; i < 100000; i++)
			sums[i % 8] = sums[i % 8] * -0.73f + (float)i;
	}
}

static int step_flat_out(const struct load *load, double end, struct window *window)
{
	const struct hrpinn_info *info = hrpinn_runner_info(load->runner);
	double *state __autofree = NEW(double, info->states);
	const struct hrpinn_trajectory rollout = {
		.state = state,
		.steps = MIN(ROLLOUT_STEPS, 1 + ROLLOUT_CYCLES / (info->cost + 1)),
		.inputs = load->scenario.inputs,
		.input_rows = 1,
	};

	do {
		struct hrpinn_result result = {};
		int ret;

		memcpy(state, load->scenario.state, info->states * sizeof(*state));
		ret = hrpinn_runner_rollout(load->runner, &rollout, NULL, &result);
		if (ret == -ERANGE)
			return fail(ERANGE, "blew up after %llu steps; give another --state",
				    (unsigned long long)result.steps);
		if (ret && ret != -EINTR)
			return ret;
		if (!window->steps)
			window->start = (double)result.start_ns / 1e9;
		window->end = (double)result.end_ns / 1e9;
		window->steps += result.steps;
		window->busy += (double)result.busy_ns / 1e9;
	} while (goes_on(end));
	return 0;
}

/* Nobody reads the rows: a reader that woke for each would be measured too. */
static int step_periodically(const struct load *load, double seconds, struct window *window)
{
	const struct hrpinn_loop_shared *status;
	struct hrpinn_loop_config config;
	struct hrpinn_loop *loop;
	int ret;

	hrpinn_loop_defaults(&config);
	config.period_ns = llround(load->period * 1e9);
	config.cycles = llround(ceil(seconds / load->period - 1e-9));
	config.flags = HRPINN_LOOP_ANY_PERIOD;
	config.overrun = HRPINN_OVERRUN_SKIP;
	config.cpu = load->cpu;
	if (hrpinn_runner_backend(load->runner) == HRPINN_RUN_USER)
		config.priority = 0;
	loop = hrpinn_loop_open(hrpinn_runner_program(load->runner), &config, NULL,
				load->scenario.state, load->scenario.inputs, NULL);
	if (!loop)
		return -EINVAL;
	status = hrpinn_loop_status(loop);
	ret = hrpinn_loop_start(loop, host_clock_ns(CLOCK_MONOTONIC));
	if (!ret) {
		window->start = (double)status->start_ns / 1e9;
		rest_until(window->start + (double)config.cycles * load->period);
		hrpinn_loop_wait(loop, FIRST_ROW_MS);
		ret = hrpinn_loop_stop(loop);
	}
	window->end = now();
	window->steps = status->rows_written;
	window->busy = (double)status->stats.step.total_ns / 1e9;
	hrpinn_loop_close(loop);
	if (!ret && !window->steps && !cli_interrupted())
		return fail(ETIME, "the loop served no period");
	return ret;
}

/* It may use any CPU, and leaves stdin to the readings of a hand-read meter. */
static int spawn(const struct load *load, pid_t *pid)
{
	cpu_set_t pinned;
	int ret;

	sched_getaffinity(0, sizeof(pinned), &pinned);
	sched_setaffinity(0, sizeof(pinned), load->allowed);
	ret = child_start(pid, (const char *[]){ "/bin/sh", "-c", load->name, NULL }, false);
	sched_setaffinity(0, sizeof(pinned), &pinned);
	return ret;
}

static int repeat_command(const struct load *load, double end, struct window *window)
{
	do {
		pid_t pid;
		int status = 0, ret = spawn(load, &pid);

		ret = ret ?: child_wait(pid, &status);
		if (ret)
			return ret;
		if (status)
			return child_check("the command", status);
		window->steps++;
	} while (goes_on(end));
	return 0;
}

static double wall_clock_lead(void)
{
	return (double)host_clock_ns(CLOCK_REALTIME) / 1e9 - now();
}

int load_run(const struct load *load, double seconds, struct window *window)
{
	double lead = wall_clock_lead(), end;
	int ret = 0;

	*window = (struct window){
		.kind = load->kind, .name = load->name, .period = load->period, .start = now()
	};
	end = window->start + seconds;
	if (load->kind == WINDOW_IDLE)
		rest_until(end);
	else if (load->kind == WINDOW_MARKER)
		spin_until(end);
	else if (load->kind == WINDOW_FLAT_OUT)
		ret = step_flat_out(load, end, window);
	else if (load->kind == WINDOW_LOOP)
		ret = step_periodically(load, seconds, window);
	else
		ret = repeat_command(load, end, window);
	window->end = window->end ?: now();
	window->wall_start = window->start + lead;
	window->wall_end = window->end + wall_clock_lead();
	if (cli_interrupted())
		return fail(EINTR, "interrupted");
	return ret ? fail_in(ret, "%s", load->name) : 0;
}
