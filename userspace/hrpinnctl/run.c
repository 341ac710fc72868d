// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <unistd.h>

#include "hrpinnctl/trajectory.h"

static json_t *summarise(const struct trajectory *trajectory)
{
	const struct hrpinn_result *total = &trajectory->total;
	const struct runner *runner = trajectory->runner;
	json_t *report = json_pack("{ss}", "backend", backend_names[runner->options.backend]);
	json_t *state = json_object();

	report_add_count(report, "steps", total->steps);
	report_add_count(report, "busy_ns", total->busy_ns);
	report_add_number(report, "ns_per_step", (double)total->busy_ns / (double)total->steps);
	if (runner->options.backend == BACKEND_KERNEL) {
		report_add_count(report, "sections", total->sections);
		report_add_count(report, "max_section_ns", total->max_section_ns);
	}
	if (total->counted) {
		report_add_count(report, "cycles", total->cycles);
		report_add_count(report, "instructions", total->instructions);
	} else if (trajectory->flags & HRPINN_COUNT_CYCLES) {
		json_object_set_new(report, "counters",
				    json_string("none: they need the kernel backend and a PMU"));
	}
	if (trajectory->flags & HRPINN_CHECK_RANGE)
		json_object_set_new(report, "left_trained_range",
				    json_boolean(total->out_of_range));
	report_emulation(report);
	for (unsigned int i = 0; i < runner->info.states; i++)
		report_add_number(state, runner->signal[i].name, trajectory->state[i]);
	json_object_set_new(report, "last_state", state);
	return report;
}

static int stream_rows(struct trajectory *trajectory)
{
	bool show_progress = !isatty(STDOUT_FILENO);
	int ret = 0;

	csv_print_header(stdout, trajectory->runner);
	putchar('\n');
	cli_catch_interrupts();
	while (!ret && trajectory_next(trajectory)) {
		ret = trajectory_print(trajectory, stdout);
		if (show_progress && trajectory->total.steps < trajectory->steps)
			cli_progress((double)trajectory->total.steps / (double)trajectory->steps,
				     "stepping");
	}
	return ret ?: trajectory->error;
}

static int run(int argc, char **argv)
{
	bool quiet = false, json = false, check_range = false, count = false, mask = false;
	struct scenario_options given = {};
	struct runner_options how = {};
	long steps = -1, every = 1;
	const struct cli_option options[] = {
		OPT_STATE(&given),
		OPT_INTEGER("steps", &steps, "N", 0, SCENARIO_MAX_STEPS,
			    "steps to take (default: to the last row of --inputs)"),
		OPT_INTEGER("every", &every, "N", 1, SCENARIO_MAX_STEPS,
			    "print the start and every N-th state (default: 1)"),
		OPT_INPUTS(&given),
		OPT_BACKEND(&how, "kernel"),
		OPT_COMPILE(&how),
		OPT_FLAG("check-range", &check_range,
			 "report whether the network left the range it was trained on"),
		OPT_FLAG("count-cycles", &count, "report the cycles and instructions in sections"),
		OPT_FLAG("mask-irqs", &mask, "mask interrupts in each section; needs privilege"),
		OPT_FLAG("quiet,q", &quiet, "print no summary"),
		OPT_FLAG("json", &json, "print the summary, on stderr, as JSON"),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct runner *runner __autoclose = NULL;
	struct trajectory trajectory;
	struct scenario scenario;
	int ret;

	if (steps < 0 && !given.inputs)
		cli_usage_error("expected --steps or --inputs");
	if (mask && how.backend != BACKEND_KERNEL)
		cli_usage_error("--mask-irqs needs the kernel backend");
	if (check_range && how.backend == BACKEND_REFERENCE)
		cli_usage_error("--check-range needs the kernel or the user backend");
	runner = runner_open(words.value[0], &how);
	if (!runner)
		return -EINVAL;
	ret = runner_need_states(runner) ?: scenario_read(&scenario, runner, &given);
	if (ret)
		return ret;

	ret = scenario_steps(&scenario, &given, &steps);
	if (!ret) {
		trajectory_start(&trajectory, runner, &scenario, steps, every,
				 HRPINN_FIRST_ROW | (check_range ? HRPINN_CHECK_RANGE : 0) |
					 (count ? HRPINN_COUNT_CYCLES : 0) |
					 (mask ? HRPINN_MASK_IRQS : 0));
		ret = stream_rows(&trajectory);
		if (!quiet && trajectory.total.rows)
			report_print(stderr, summarise(&trajectory), json);
		trajectory_release(&trajectory);
	}
	scenario_release(&scenario);
	return ret;
}

COMMAND(run, "run", "roll a model out and print its trajectory");
