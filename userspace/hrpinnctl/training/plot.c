// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/scoring.h"
#include "support/output.h"

/* By enum hrpinn_view. */
static const char *const view_names[] = { "residual", "edges", "trajectories", NULL };

static int run(int argc, char **argv)
{
	struct scoring scoring __attribute__((cleanup(scoring_close))) = SCORING_DEFAULTS;
	const char *output = NULL;
	int view = -1, ret;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &output, "FILE", "the picture: .svg, .png or .pdf"),
		OPT_CHOICE("view", &view, view_names,
			   "what to draw (default: trajectories with data, else residual)"),
		SCORING_OPTIONS(&scoring),
		{}
	};
	struct strings words = cli_parse(argc, argv, "MODEL [DATA.csv...]", options);

	if (!output)
		cli_usage_error("expected -o FILE");
	if (view < 0)
		view = words.count > 1 ? HRPINN_VIEW_TRAJECTORIES : HRPINN_VIEW_RESIDUAL;
	ret = output_guard_all(output, OUTPUT_PICTURE, words.value, words.count) ?:
		      scoring_open(&scoring, words);
	return ret   ?:
		       outcome_check_usage(hrpinn_plot(scoring.runner, scoring.dataset, view,
						       &scoring.options, &cli_silent, output));
}

COMMAND(run, "plot", "draw a model against recordings, its residual, or a KAN's edges");
