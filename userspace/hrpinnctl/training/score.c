// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/scoring.h"

static int score(int argc, char **argv)
{
	struct scoring scoring __attribute__((cleanup(scoring_close))) = SCORING_DEFAULTS;
	bool json = false;
	const struct cli_option options[] = {
		SCORING_OPTIONS(&scoring),
		OPT_INTEGER("ahead", &scoring.ahead, "STEPS", 1, HRPINN_MAX_WINDOW,
			    "of the short prediction beside the free run (default 10)"),
		OPT_JSON(&json),
		{}
	};
	int ret = scoring_open(&scoring, cli_parse(argc, argv, "MODEL [DATA.csv...]", options));
	char *text __autofree = NULL;
	json_t *report;

	if (ret)
		return ret;
	text = hrpinn_score(scoring.runner, scoring.dataset, &scoring.options, &outcome_reporter);
	if (!text)
		return outcome_check_usage(-errno);
	cli_progress_end();
	report = json_loads(text, 0, NULL);
	if (!json && !json_array_size(json_object_get(report, "without_a_column")))
		json_object_del(report, "without_a_column");
	if (!json)
		outcome_shorten(report, "start");
	report_print(stdout, report, json);
	return 0;
}

COMMAND(score, "score", "give a model's error on recordings, running free and a few steps ahead");
