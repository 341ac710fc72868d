// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The latency protocol of the HRPINN paper: a pinned core, a warm-up and interleaved rounds. */
#include <math.h>
#include <string.h>

#include "support/host/host.h"
#include "hrpinnctl/histogram.h"
#include "hrpinnctl/bench/workload.h"
#include "uapi/hrpinn.h"

#define CLOCK_READINGS 2001
#define MAX_CALLS 10000000 /* of one workload: each may be a sample in memory */

struct entry {
	struct workload workload;
	bool failed;
};

struct bench {
	struct source_options how;
	unsigned int backends, modes; /* a bit for each */
	const char *state;
	long warm_up, calls, rounds, cpu;
	double limit;
	bool json, keep_governor;
	struct entry *entry;
	size_t entries;
	double low_hz, high_hz;
};

static unsigned int choices_of(const char *option, const char *text, const char *const *names)
{
	char *copy __autofree = xstrdup(text ?: ""), *rest = text ? copy : NULL;
	unsigned int chosen = 0;

	for (const char *word; (word = strsep(&rest, ","));) {
		size_t i = 0;

		while (names[i] && strcmp(names[i], word) != 0)
			i++;
		if (!names[i])
			cli_usage_error("%s: found \"%s\"; the nearest is \"%s\"", option, word,
					nearest_name(word, names, i));
		chosen |= 1U << i;
	}
	return chosen;
}

static bool applies(const struct hrpinn_runner *whole, enum workload_mode mode)
{
	bool has_plant = hrpinn_runner_info(whole)->step;
	struct hrpinn_model_info model = {};

	if (hrpinn_runner_model(whole))
		hrpinn_model_info(hrpinn_runner_model(whole), &model);
	if (mode == WORKLOAD_RESIDUAL)
		return !has_plant || model.has_network;
	return mode == WORKLOAD_CALL || has_plant;
}

static int add_mode(struct bench *bench, const struct hrpinn_runner *whole, enum workload_mode mode)
{
	struct hrpinn_runner *network __autoclose = NULL;

	if (mode == WORKLOAD_RESIDUAL && hrpinn_runner_info(whole)->step) {
		struct hrpinn_runner_options how = bench->how.runner;

		how.compile.target = HRPINN_TARGET_NETWORK;
		network = hrpinn_runner_create(hrpinn_runner_model(whole), &how);
		if (!network)
			return -EINVAL;
	}
	for (int backend = 0; source_backends[backend]; backend++) {
		struct hrpinn_runner *runner;
		struct entry *entry;

		if (!(bench->backends & 1U << backend))
			continue;
		runner = hrpinn_runner_reopen(network ?: whole, backend);
		if (!runner)
			return -EINVAL;
		entry = APPEND(bench->entry, bench->entries);
		entry->failed = false;
		workload_init(&entry->workload, runner, mode, bench->state);
	}
	return 0;
}

static int add_model(struct bench *bench, const char *source)
{
	struct hrpinn_runner *whole __autoclose = source_open(source, &bench->how);
	size_t before = bench->entries;
	int ret = whole ? 0 : -EINVAL;

	for (int mode = 0; mode < WORKLOAD_MODES && !ret; mode++)
		if (bench->modes & 1U << mode && applies(whole, mode))
			ret = add_mode(bench, whole, mode);
	if (!ret && bench->entries == before)
		return fail(
			EINVAL,
			"%s: nothing to time: \"residual\" needs a model file with a network; \"step\" and \"closed-loop\", a plant",
			source);
	return ret;
}

/* The caller frees it. */
static char *title_of(const struct workload *workload)
{
	return xasprintf("%s, %s, %s", hrpinn_runner_origin(workload->runner),
			 workload_mode_names[workload->mode],
			 source_backends[hrpinn_runner_backend(workload->runner)]);
}

/* One workload's failure costs only its own row. */
static void run_entry(struct bench *bench, struct entry *entry, long calls)
{
	uint64_t end_ns = host_clock_ns(CLOCK_MONOTONIC) + (uint64_t)(bench->limit * 1e9);
	double hz;

	for (long done = 0; done < calls && !entry->failed; done += WORKLOAD_POINTS) {
		int ret = workload_pass(&entry->workload);

		if (cli_interrupted())
			return;
		if (ret) {
			char *title __autofree = title_of(&entry->workload);

			cli_note("%s: %s", title, hrpinn_error());
			entry->failed = true;
		}
		if (host_clock_ns(CLOCK_MONOTONIC) > end_ns)
			break;
	}
	hz = host_frequency((int)bench->cpu);
	bench->low_hz = fmin(bench->low_hz, hz);
	bench->high_hz = fmax(bench->high_hz, hz);
}

static int measure(struct bench *bench)
{
	double total = (double)(bench->rounds + 1) * (double)bench->entries, done = 0;

	for (long round = 0; round <= bench->rounds; round++) {
		bench->low_hz = round > 1 ? bench->low_hz : NAN;
		bench->high_hz = round > 1 ? bench->high_hz : NAN;
		for (struct entry *e = bench->entry; e < bench->entry + bench->entries; e++) {
			cli_progress(done++ / total, "%s",
				     hrpinn_runner_origin(e->workload.runner));
			run_entry(bench, e, round ? bench->calls : bench->warm_up);
			if (!round)
				e->workload.samples = 0;
			if (cli_interrupted())
				return fail(EINTR, "interrupted");
		}
	}
	return 0;
}

/* A board's clock may tick less often than it can be read, so the cost is a mean of many. */
static json_t *describe_clock(void)
{
	uint64_t stamp[CLOCK_READINGS], tick = UINT64_MAX;
	double cost[9];

	for (size_t k = 0; k < ARRAY_SIZE(cost); k++) {
		for (int i = 0; i < CLOCK_READINGS; i++)
			stamp[i] = host_clock_ns(CLOCK_MONOTONIC);
		cost[k] = (double)(stamp[CLOCK_READINGS - 1] - stamp[0]) / (CLOCK_READINGS - 1);
		for (int i = 1; i < CLOCK_READINGS; i++)
			if (stamp[i] > stamp[i - 1])
				tick = MIN(tick, stamp[i] - stamp[i - 1]);
	}
	return json_pack("{sf, so}", "cost_of_measuring_ns",
			 rint(median(cost, ARRAY_SIZE(cost)) * 10) / 10, "smallest_clock_step_ns",
			 report_number(tick == UINT64_MAX ? NAN : (double)tick));
}

static json_t *describe_machine(const struct bench *bench)
{
	char governor[HOST_WORD_SIZE];
	bool governed = host_governor((int)bench->cpu, governor);
	json_t *report = json_pack("{si, so, so, so, so, ss}", "cpu", (int)bench->cpu, "governor",
				   report_text(governed ? governor : NULL), "lowest_mhz",
				   report_number(bench->low_hz / 1e6), "highest_mhz",
				   report_number(bench->high_hz / 1e6), "temperature_c",
				   report_number(host_temperature()), "preemption",
				   host_preemption());

	json_object_update_new(report, describe_clock());
	report_emulation(report);
	if (bench->high_hz > bench->low_hz * 1.01)
		cli_note("the CPU's frequency moved, so the rows cannot be compared");
	return report;
}

static json_t *quantile_of(const struct workload *workload, double q)
{
	double ns = sorted_quantile(workload->sample, workload->samples, q);

	return json_real(rint(ns / workload_sample_size(workload) * 10) / 10);
}

static json_t *describe_workload(const struct bench *bench, struct workload *workload)
{
	const struct hrpinn_runner *runner = workload->runner;
	unsigned int size = workload_sample_size(workload);
	double cycles = workload_cycles(workload);
	struct histogram histogram = {};
	json_t *row;

	sort_doubles(workload->sample, workload->samples);
	row = json_pack("{so, ss, ss, sI, si, so, so, so, so, so}", "model",
			report_text(hrpinn_runner_origin(runner)), "mode",
			workload_mode_names[workload->mode], "backend",
			source_backends[hrpinn_runner_backend(runner)], "samples",
			(json_int_t)workload->samples, "each_of", size, "median_ns",
			quantile_of(workload, 0.5), "p99_ns", quantile_of(workload, 0.99),
			"p99.9_ns", quantile_of(workload, 0.999), "max_ns",
			quantile_of(workload, 1), "checksum",
			json_sprintf("%08x", workload->checksum));
	if (!isnan(cycles))
		json_object_set_new(row, "cycles", json_real(rint(cycles * 10) / 10));

	for (size_t i = 0; i < workload->samples; i++)
		histogram_add(&histogram, llrint(workload->sample[i] / size), 1);
	if (bench->json) {
		json_object_set_new(row, "histogram", histogram_report(&histogram));
	} else if (workload->mode == WORKLOAD_CALL || !(bench->modes & 1U << WORKLOAD_CALL)) {
		char *title __autofree = title_of(workload);

		cli_progress_end();
		histogram_print(stdout, &histogram, title);
	}
	return row;
}

static int print_report(struct bench *bench)
{
	json_t *report = describe_machine(bench), *rows = json_array();
	int status = EXIT_SUCCESS;

	for (struct entry *e = bench->entry; e < bench->entry + bench->entries; e++) {
		if (e->failed)
			status = EXIT_FAILURE;
		else
			json_array_append_new(rows, describe_workload(bench, &e->workload));
	}
	json_object_set_new(report, "results", rows);
	report_print(stdout, report, bench->json);
	return status;
}

static int run_pinned(struct bench *bench)
{
	int ret;

	cli_catch_interrupts();
	ret = bench->keep_governor ? 0 : host_governor_pin((int)bench->cpu);
	if (ret && ret != -ENOENT)
		cli_note("%s; going on with the present governor", hrpinn_error());
	ret = measure(bench) ?: print_report(bench);
	host_governor_restore();
	return ret;
}

static unsigned int default_backends(void)
{
	if (hrpinn_kernel_available())
		return 1U << HRPINN_RUN_KERNEL | 1U << HRPINN_RUN_USER;
	cli_note("the kernel backend is left out: cannot open " HRPINN_DEVICE ": %m");
	return 1U << HRPINN_RUN_USER;
}

static int bench(int argc, char **argv)
{
	struct bench bench = { .how.runner.backend = HRPINN_RUN_USER,
			       .warm_up = 10000,
			       .calls = 200000,
			       .rounds = 3,
			       .cpu = -1,
			       .limit = 1 };
	const char *backends = NULL, *modes = NULL;
	const struct cli_option options[] = {
		OPT_STRING("backend", &backends, "LIST",
			   "any of kernel, user and reference (default: kernel,user)"),
		OPT_STRING("mode", &modes, "LIST",
			   "any of residual, step, closed-loop and call (default: all)"),
		OPT_INTEGER("warm-up", &bench.warm_up, "N", 0, MAX_CALLS,
			    "evaluations before timing starts (default: 10000)"),
		OPT_INTEGER("calls", &bench.calls, "N", 1, MAX_CALLS,
			    "evaluations in a round (default: 200000)"),
		OPT_INTEGER("rounds", &bench.rounds, "N", 1, 1000,
			    "interleaved rounds (default: 3)"),
		OPT_SECONDS("round-limit", &bench.limit, 1e-3, 3600,
			    "end a row's round early after this long (default: 1s)"),
		OPT_INTEGER("cpu", &bench.cpu, "N", 0, 1023,
			    "run here (default: the last allowed)"),
		OPT_FLAG("keep-governor", &bench.keep_governor,
			 "do not switch to the performance governor"),
		OPT_STRING("state", &bench.state, "LIST", "where the closed loop starts"),
		OPT_NATIVE(&bench.how),
		OPT_COMPILE(&bench.how),
		OPT_JSON(&bench.json),
		{}
	};
	struct strings models = cli_parse(argc, argv, "MODEL...", options);
	int ret = 0;

	if (bench.calls * bench.rounds > MAX_CALLS)
		cli_usage_error("--calls times --rounds is %ld, expected at most %d",
				bench.calls * bench.rounds, MAX_CALLS);
	bench.modes = choices_of("--mode", modes, workload_mode_names) ?: ~0U;
	bench.backends = choices_of("--backend", backends, source_backends) ?: default_backends();
	bench.cpu = host_pin((int)bench.cpu);
	if (bench.cpu < 0)
		return (int)bench.cpu;
	for (int i = 0; i < models.count && !ret; i++)
		ret = add_model(&bench, models.value[i]);
	ret = ret ?: run_pinned(&bench);
	for (size_t i = 0; i < bench.entries; i++)
		workload_release(&bench.entry[i].workload);
	free(bench.entry);
	return ret;
}

COMMAND(bench, "bench", "time models on a pinned core, by the HRPINN paper's protocol");
