// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/common/scenario.h"
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/scoring.h"

struct hrpinn_model *scoring_read_model(const char *path, const struct recording_options *reading)
{
	struct hrpinn_model *model = hrpinn_model_read(path);

	for (int k = 0; model && k < reading->delays.count; k++) {
		double seconds;
		char *input __autofree =
			recordings_assignment("delay", reading->delays.value[k], &seconds);

		if (seconds >= 0 &&
		    outcome_check_usage(hrpinn_model_delay_input(model, input, seconds))) {
			hrpinn_model_free(model);
			return NULL;
		}
	}
	return model;
}

double *scoring_parse_state(const struct hrpinn_model *model, const char *text)
{
	uint32_t count = 0;
	struct hrpinn_variable *states __autofree =
		hrpinn_model_variables(model, HRPINN_STATES, &count);
	double *state = text ? NEW(double, count + 1) : NULL;

	if (text)
		scenario_parse_list("--state", states, (int)count, text, state);
	return state;
}

int scoring_open(struct scoring *scoring, struct strings words)
{
	struct hrpinn_model *model __autofree_model =
		scoring_read_model(words.value[0], &scoring->reading);
	struct hrpinn_model_info info;

	scoring->runner = source_create(model, &scoring->how);
	if (!scoring->runner)
		return -EINVAL;
	hrpinn_model_info(model, &info);
	if (info.untrained)
		cli_note("%s has no trained network, so its residual is taken as zero",
			 info.origin);
	scoring->options = (struct hrpinn_score_options){
		.state = scoring_parse_state(model, scoring->state),
		.warm_up = scoring->warm_up < 0	     ? 0 :
			   (int32_t)scoring->warm_up ?:
						       -1,
		.ahead = scoring->ahead,
	};
	if (words.count == 1)
		return 0;
	if (source_need_states(scoring->runner))
		return -EINVAL;
	scoring->dataset = recordings_open(model,
					   (struct strings){ words.value + 1, words.count - 1 },
					   &scoring->reading);
	return scoring->dataset ? 0 : -EINVAL;
}

void scoring_close(struct scoring *scoring)
{
	hrpinn_runner_close(scoring->runner);
	hrpinn_dataset_free(scoring->dataset);
	free((double *)scoring->options.state);
}
