// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/training/free_run.h"
#include "hrpinnctl/training/recordings.h"
#include "train/discovery.h"

static int score(int argc, char **argv)
{
	struct runner_options how = { .backend = BACKEND_USER };
	struct free_run_options start = FREE_RUN_DEFAULTS;
	struct recording_options reading = {};
	bool json = false;
	const struct cli_option options[] = { RECORDING_OPTIONS(&reading),
					      FREE_RUN_OPTIONS(&start),
					      OPT_BACKEND(&how, "user"),
					      OPT_JSON(&json),
					      {} };
	struct strings words = cli_parse(argc, argv, "MODEL [DATA.csv...]", options);
	struct runner *runner __autoclose = free_run_open(words.value[0], &how);
	json_auto_t *report = json_object();
	struct dataset data;
	const char *system;
	int ret = 0;

	if (!runner)
		return -EINVAL;
	system = discovery_system(runner->model);
	if (system) {
		double r2 = discovery_model_r2(discovery_truth(system), runner->model);

		json_object_set_new(report, "system", json_string(system));
		json_object_set_new(report, "discovery_r2", report_number(r2));
	} else if (words.count == 1) {
		return fail(
			EINVAL,
			"%s: discovery R^2 is known only for a network in the HRPINN paper's two plants; give a data file to score against",
			runner->source);
	}
	if (words.count > 1) {
		ret = recordings_read(&data, runner->model->plant, words.value + 1, words.count - 1,
				      &reading);
		ret = ret ?: free_run_report(report, "free_run", runner, &data, &start);
		dataset_release(&data);
	}
	if (!ret)
		report_print(stdout, json_incref(report), json);
	return ret;
}

COMMAND(score, "score", "give a model's discovery R^2, and its free-running error on recordings");
