// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinnctl doctor */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "hrpinnctl/doctor/doctor.h"
#include "hrpinnctl/common/cli.h"

static const char *const health_names[] = { "ok", "note", "problem" };

struct check {
	const char *name;
	struct diagnosis diagnosis;
};

void diagnosis_release(struct diagnosis *diagnosis)
{
	free(diagnosis->finding);
	free(diagnosis->cure);
}

json_t *doctor_report(const char *module)
{
	struct check checks[] = {
		{ "module", diagnose_module(module) },
		{ "device", diagnose_device() },
		{ "headers", diagnose_headers() },
		{ "native", diagnose_native() },
		{ "governor", diagnose_governor() },
		{ "interrupt", diagnose_interrupt() },
		{ "preemption", diagnose_preemption() },
		{ "ports", diagnose_ports() },
		{ "gpio", diagnose_gpio() },
		{ "pwm", diagnose_pwm() },
		{ "iio", diagnose_iio() },
		{ "can", diagnose_can() },
		{ "power", diagnose_power() },
		{ "counters", diagnose_counters() },
		{ "tracing", diagnose_tracing() },
		{ "btf", diagnose_btf() },
	};
	json_t *report = json_object();

	for (struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		json_object_set_new(report, check->name,
				    json_pack("{ss so ss?}", "status",
					      health_names[check->diagnosis.health], "finding",
					      report_text(check->diagnosis.finding), "cure",
					      check->diagnosis.cure));
		diagnosis_release(&check->diagnosis);
	}
	return report;
}

static const char *text_of(const json_t *check, const char *key)
{
	return json_string_value(json_object_get(check, key));
}

static int examine(const char *module, bool json)
{
	json_t *report = doctor_report(module), *check;
	int status = EXIT_SUCCESS;
	const char *name;

	json_object_foreach(report, name, check) {
		if (!strcmp(text_of(check, "status"), health_names[HEALTH_PROBLEM]))
			status = EXIT_FAILURE;
		if (json)
			continue;
		printf("%-8s %-11s ", text_of(check, "status"), name);
		print_plain(stdout, text_of(check, "finding"));
		putchar('\n');
		if (text_of(check, "cure"))
			printf("%20s %s\n", "cure:", text_of(check, "cure"));
	}
	if (json)
		report_print(stdout, report, true);
	else
		json_decref(report);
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
