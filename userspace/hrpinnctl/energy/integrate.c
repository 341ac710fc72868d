// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "hrpinnctl/energy/log.h"

static int integrate(int argc, char **argv)
{
	struct log_options given = {};
	bool json = false;
	const struct cli_option options[] = { OPT_LOG(&given), OPT_JSON(&json), {} };
	struct strings words = cli_parse(argc, argv, "LOG", options);
	struct meter_log log;
	const struct integral *integral = &log.integral;
	json_t *report;
	int ret;

	ret = log_read(&log, words.value[0], &given, NULL);
	if (ret)
		return ret;
	report = json_pack("{sososo}", "duration_s", report_number(integral->duration), "mean_w",
			   report_number(integral->energy / integral->duration), "energy_j",
			   report_number(integral->energy));
	log_describe(&log, report);
	report_print(stdout, report, json);
	return 0;
}

COMMAND(integrate, "energy integrate", "add up the energy in a power meter's log");
