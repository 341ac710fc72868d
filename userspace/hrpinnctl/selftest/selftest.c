// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/utsname.h>

#include "hrpinnctl/doctor/doctor.h"
#include "hrpinnctl/selftest/selftest.h"
#include "support/encode.h"
#include "support/host/host.h"
#include "support/output.h"

static json_t *describe_machine(const struct selftest *test)
{
	json_t *machine = json_pack("{ss}", "hrpinn", HRPINN_VERSION);
	char board[128], governor[HOST_WORD_SIZE];
	struct utsname system = {};

	uname(&system);
	if (host_read(board, sizeof(board), "/sys/firmware/devicetree/base/model"))
		json_object_set_new(machine, "board", report_text(board));
	json_object_set_new(machine, "kernel",
			    json_sprintf("%s %s %s", system.release, system.version,
					 system.machine));
	json_object_set_new(machine, "preemption", json_string(host_preemption()));
	report_add_count(machine, "cpus", CPU_COUNT(&test->allowed));
	report_add_count(machine, "cpu", test->cpu);
	if (host_governor(test->cpu, governor))
		json_object_set_new(machine, "governor", report_text(governor));
	report_add_number(machine, "cpu_mhz", host_frequency(test->cpu) / 1e6);
	report_add_number(machine, "celsius", host_temperature());
	report_emulation(machine);
	return machine;
}

static bool add_outcome(json_t *report, const char *name, int ret, const char *seen)
{
	json_array_append_new(json_object_get(report, "checks"),
			      json_pack("{ss ss so}", "check", name, "result",
					ret ? "failed" : "passed", "detail",
					report_text(ret ? hrpinn_error() : seen)));
	return !ret;
}

static bool run_checks(const struct selftest *test, json_t *report)
{
	static const struct {
		const char *name;
		int (*run)(const struct selftest *test, char **seen);
	} checks[] = { { "bits", check_bits },
		       { "loop bits", check_loop_bits },
		       { "faults", check_faults },
		       { "registers", check_registers } };
	bool passed = true;

	json_object_set_new(report, "checks", json_array());
	if (!test->subject->kernel)
		return add_outcome(
			report, "module",
			fail(ENODEV, "its device does not open; see \"hrpinnctl doctor\""), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(checks) && !cli_interrupted(); i++) {
		char *seen __autofree = NULL;
		int ret;

		cli_progress(-1, "checking %s", checks[i].name);
		ret = checks[i].run(test, &seen);
		passed &= add_outcome(report, checks[i].name, ret, seen);
	}
	return passed;
}

static int write_report(const char *path, json_t *report)
{
	struct buffer text;
	int ret;

	report_print(buffer_open(&text), json_incref(report), true);
	buffer_close(&text);
	ret = file_write(path, text.data, text.size);
	free(text.data);
	return ret;
}

static int run_all(const struct selftest *test, const char *path, bool json)
{
	json_t *report = json_pack("{ss si so}", "format", OUTPUT_SELFTEST_MARK, "version", 1,
				   "machine", describe_machine(test));
	bool passed = run_checks(test, report);
	int ret = measure_models(test, report);

	if (ret)
		passed = add_outcome(report, "timing", ret, NULL);
	measure_clock(report);
	ret = measure_latency(test, report);
	if (ret)
		passed = add_outcome(report, "latency", ret, NULL);
	cli_progress_end();
	json_object_set_new(report, "passed", json_boolean(passed));
	json_object_set_new(report, "doctor", doctor_report(NULL));
	ret = cli_interrupted() ? fail(EINTR, "interrupted") : write_report(path, report);
	if (ret) {
		json_decref(report);
		return ret;
	}
	if (!json)
		json_object_del(report, "doctor");
	report_print(stdout, report, json);
	cli_note("the report is in %s", path);
	return passed ? 0 : fail(EIO, "a check failed; attach that file to a bug report");
}

static int selftest(int argc, char **argv)
{
	struct selftest test = { .seconds = 120 };
	const char *path = "hrpinn-selftest.json";
	bool json = false;
	long cpu = -1;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &path, "FILE", "the report (default: hrpinn-selftest.json)"),
		OPT_SECONDS("duration,d", &test.seconds, 0.1, 86400,
			    "about how long it takes (default: 2min)"),
		OPT_INTEGER("cpu", &cpu, "N", 0, CPU_SETSIZE - 1,
			    "where to run (default: the last CPU allowed)"),
		OPT_JSON(&json),
		{}
	};
	struct strings models = cli_parse(argc, argv, "[MODEL...]", options);
	int ret = output_guard_all(path, OUTPUT_SELFTEST, models.value, models.count);

	if (ret)
		return ret;
	sched_getaffinity(0, sizeof(test.allowed), &test.allowed);
	ret = subjects_open(&test, models);
	cli_catch_interrupts();
	test.cpu = ret ?: host_pin((int)cpu);
	if (test.cpu >= 0 && host_governor_pin(test.cpu) == -EACCES)
		cli_note("%s", hrpinn_error());
	ret = test.cpu < 0 ? test.cpu : run_all(&test, path, json);
	host_governor_restore();
	for (size_t i = 0; i < test.subjects; i++)
		subject_release(&test.subject[i]);
	free(test.subject);
	return ret;
}

COMMAND(selftest, "selftest", "check and time this machine, for a report to attach to a bug");
