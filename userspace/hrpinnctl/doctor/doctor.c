// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl doctor */
#include <errno.h>
#include <unistd.h>

#include "hrpinnctl/doctor/doctor.h"
#include "hrpinnctl/cli.h"

static const char *const health_names[] = { "ok", "note", "problem" };

struct check {
	const char *name;
	struct diagnosis diagnosis;
};

static void print_text(const struct check *checks, size_t count)
{
	for (const struct check *check = checks; check < checks + count; check++) {
		printf("%-8s %-11s ", health_names[check->diagnosis.health], check->name);
		print_plain(stdout, check->diagnosis.finding);
		putchar('\n');
		if (check->diagnosis.cure)
			printf("%20s %s\n", "cure:", check->diagnosis.cure);
	}
}

static void print_json(const struct check *checks, size_t count)
{
	json_t *report = json_object();

	for (const struct check *check = checks; check < checks + count; check++)
		json_object_set_new(report, check->name,
				    json_pack("{ss so ss?}", "status",
					      health_names[check->diagnosis.health], "finding",
					      report_text(check->diagnosis.finding), "cure",
					      check->diagnosis.cure));
	report_print(stdout, report, true);
}

static int examine(const char *module, bool json)
{
	struct check checks[] = {
		{ "module", diagnose_module(module) },
		{ "device", diagnose_device() },
		{ "headers", diagnose_headers() },
		{ "governor", diagnose_governor() },
		{ "preemption", diagnose_preemption() },
		{ "counters", diagnose_counters() },
		{ "btf", diagnose_btf() },
	};
	int status = EXIT_SUCCESS;

	(json ? print_json : print_text)(checks, ARRAY_SIZE(checks));
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		if (checks[i].diagnosis.health == HEALTH_PROBLEM)
			status = EXIT_FAILURE;
		free(checks[i].diagnosis.finding);
		free(checks[i].diagnosis.cure);
	}
	return status;
}

static int doctor(int argc, char **argv)
{
	const char *module = NULL;
	bool json = false;
	const struct cli_option options[] = {
		OPT_STRING("module", &module, "FILE",
			   "examine this hrpinn.ko instead of the installed one"),
		OPT_JSON(&json),
		{}
	};

	cli_parse(argc, argv, "", options);
	if (module && access(module, R_OK))
		return fail(errno, "%s: %m", module);
	return examine(module, json);
}

COMMAND(doctor, "doctor", "explain what keeps the module from working well here");
