// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/common/control.h"
#include "hrpinnctl/common/rows.h"
#include "hrpinnctl/common/scenario.h"

static json_t *summarise(const struct hrpinn_runner *runner,
			 const struct hrpinn_trajectory *trajectory,
			 const struct hrpinn_result *total)
{
	enum hrpinn_runner_backend backend = hrpinn_runner_backend(runner);
	json_t *report = json_pack("{ss}", "backend", source_backends[backend]);
	json_t *state = json_object();

	report_add_count(report, "steps", total->steps);
	report_add_count(report, "busy_ns", total->busy_ns);
	report_add_number(report, "ns_per_step", (double)total->busy_ns / (double)total->steps);
	if (backend == HRPINN_RUN_KERNEL) {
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
	json_object_set_new(report, "left_trained_range", json_boolean(total->out_of_range));
	report_emulation(report);
	for (unsigned int i = 0; i < hrpinn_runner_info(runner)->states; i++)
		report_add_number(state, hrpinn_runner_signals(runner)[i].name,
				  trajectory->state[i]);
	json_object_set_new(report, "last_state", state);
	return report;
}

static int run(int argc, char **argv)
{
	bool quiet = false, json = false, check_range = false, count = false, mask = false;
	struct scenario_options given = {};
	struct control_options control = { .simulate = true };
	struct source_options how = {};
	long steps = -1, every = 1;
	const struct cli_option options[] = {
		OPT_STATE(&given),
		OPT_INTEGER("steps", &steps, "N", 0, SCENARIO_MAX_STEPS,
			    "steps to take (default: to the last row of --inputs)"),
		OPT_INTEGER("every", &every, "N", 1, SCENARIO_MAX_STEPS,
			    "print the start and every N-th state (default: 1)"),
		OPT_INPUTS(&given),
		OPT_SET(&how),
		OPT_CLOSED_LOOP(&control),
		OPT_BACKEND(&how, "kernel"),
		OPT_NATIVE(&how),
		OPT_COMPILE(&how),
		OPT_FLAG(
			"check-range", &check_range,
			"report whether the network left the range it was trained on (the default)"),
		OPT_FLAG("count-cycles", &count, "report the cycles and instructions in sections"),
		OPT_FLAG("mask-irqs", &mask, "mask interrupts in each section; needs privilege"),
		OPT_FLAG("quiet,q", &quiet, "print no summary"),
		OPT_FLAG("json", &json, "print the summary, on stderr, as JSON"),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL", options);
	struct scenario scenario __release_scenario = {};
	struct hrpinn_runner *runner __autoclose = NULL;
	struct hrpinn_trajectory trajectory;
	struct hrpinn_result total;
	int ret;

	if (steps < 0 && !given.inputs)
		cli_usage_error("expected --steps or --inputs");
	if (mask && how.runner.backend != HRPINN_RUN_KERNEL)
		cli_usage_error("--mask-irqs needs the kernel backend");
	runner = control_open(words.value[0], &how, &control);
	if (!runner)
		return -EINVAL;
	ret = source_need_states(runner) ?: scenario_read(&scenario, runner, &given);
	ret = ret ?: scenario_steps(&scenario, &given, &steps);
	if (!ret && steps)
		ret = hrpinn_runner_check_step(runner, scenario.state, scenario.inputs);
	if (ret)
		return ret;

	trajectory = scenario_trajectory(&scenario, steps);
	trajectory.every = every;
	trajectory.flags = HRPINN_CHECK_RANGE | (count ? HRPINN_COUNT_CYCLES : 0) |
			   (mask ? HRPINN_MASK_IRQS : 0);
	cli_catch_interrupts();
	ret = rows_print_rollout(runner, &trajectory, &total);
	if (total.out_of_range && (quiet || !json))
		source_note_range(runner);
	if (!quiet && total.rows)
		report_print(stderr, summarise(runner, &trajectory, &total), json);
	return ret;
}

COMMAND(run, "run", "roll a model out and print its trajectory");
