// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/common/cli.h"
#include "runtime/hrpinn.h"

static int list(int argc, char **argv)
{
	struct hrpinn_info *infos __autofree = NULL;
	bool json = false;
	const struct cli_option options[] = { OPT_JSON(&json), {} };
	json_t *report;
	size_t count;
	int ret;

	cli_parse(argc, argv, "", options);
	ret = hrpinn_list(&infos, &count);
	if (ret)
		return ret;
	report = json_array();
	for (size_t i = 0; i < count; i++) {
		const struct hrpinn_info *info = &infos[i];

		json_array_append_new(
			report, json_pack("{so, sI, sI, si, si, si, so, si, si, sb, so}", "name",
					  report_text(info->name), "id", (json_int_t)info->id,
					  "owner", (json_int_t)info->owner, "states", info->states,
					  "inputs", info->inputs, "outputs", info->outputs,
					  "step_s", report_number(info->step), "bytes", info->size,
					  "cost_cycles", info->cost, "native", info->native,
					  "shape", report_text(info->summary)));
	}
	report_print(stdout, report, json);
	return 0;
}

COMMAND(list, "list", "list the programs that the kernel keeps");
