// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/host/host.h"
#include "hrpinnctl/loop/log.h"

/* No signal's name has a dot in it. */
#define OBSERVER_COLUMNS ",loop.level,loop.alarm"
#define STATUS_COLUMNS \
	",loop.wakeup_ns,loop.step_ns,loop.late,loop.stale,loop.out_of_range,loop.skipped,loop.lost"
#define MAX_COLUMNS (HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS + HRPINN_LOOP_MAX_MEASUREMENTS + 16)

void loop_log_start(struct loop_log *log, const struct replay *replay,
		    const struct hrpinn_loop *loop)
{
	const struct hrpinn_loop_observer *observer = &hrpinn_loop_config(loop)->observer;
	const struct runner *runner = replay->runner;

	*log = (struct loop_log){
		.runner = runner,
		.loop = loop,
		.timeline = timeline_of(replay->scenario.start, runner->info.step),
	};
	csv_print_header(stdout, runner);
	for (unsigned int j = 0; j < observer->measurements; j++) {
		char *heading __autofree = xasprintf(
			"innovation.%s", measured_signal(runner, observer->column[j])->name);

		putchar(',');
		table_write_text(stdout, heading);
	}
	puts(observer->measurements ? OBSERVER_COLUMNS STATUS_COLUMNS : STATUS_COLUMNS);
}

/* printf() would take longer than the rest of a row. */
static char *add_count(char *text, uint64_t count)
{
	char buffer[NUMBER_TEXT_SIZE], *end = buffer + sizeof(buffer), *at = end;

	do {
		*--at = (char)('0' + count % 10);
		count /= 10;
	} while (count);
	*--at = ',';
	return mempcpy(text, at, end - at);
}

void loop_log_row(struct loop_log *log, const struct hrpinn_loop_row *row, uint64_t lost)
{
	size_t measurements = hrpinn_loop_config(log->loop)->observer.measurements;
	uint64_t wakeup_ns = row->wake_ns - row->deadline_ns;
	uint64_t step_ns = row->publish_ns - row->wake_ns;
	const struct hrpinn_info *info = &log->runner->info;
	char text[MAX_COLUMNS * NUMBER_TEXT_SIZE], *end;

	end = timeline_format(&log->timeline, text, row->sequence);
	end = csv_format_floats(end, row->values, measurements + info->states + info->outputs);
	if (measurements) {
		end = csv_format_floats(end, &row->level, 1);
		end = add_count(end, !!(row->flags & HRPINN_ROW_ALARM));
	}
	end = add_count(end, wakeup_ns);
	end = add_count(end, step_ns);
	end = add_count(end, !!(row->flags & HRPINN_ROW_LATE));
	end = add_count(end, !!(row->flags & HRPINN_ROW_STALE));
	end = add_count(end, !!(row->flags & HRPINN_ROW_OUT_OF_RANGE));
	end = add_count(end, row->period - row->sequence);
	end = add_count(end, lost);
	*end++ = '\n';
	fwrite(text, 1, end - text, stdout);

	log->lost += lost;
	histogram_add(&log->wakeup, wakeup_ns, 1);
	histogram_add(&log->step, step_ns, 1);
}

/* The loop's own figures cover lost rows too; the quantiles and buckets do not. */
static json_t *timing_report(const struct hrpinn_loop_timing *timing, uint64_t rows,
			     const struct histogram *histogram, bool json)
{
	json_t *report = json_object();

	report_add_count(report, "min", timing->min_ns);
	report_add_count(report, "mean", timing->total_ns / MAX(rows, 1));
	report_add_count(report, "median", histogram_quantile(histogram, 0.5));
	report_add_count(report, "p99", histogram_quantile(histogram, 0.99));
	report_add_count(report, "max", timing->max_ns);
	if (json)
		json_object_set_new(report, "histogram", histogram_report(histogram));
	return report;
}

static void add_counts(json_t *report, const struct loop_log *log)
{
	const struct hrpinn_loop_shared *status = hrpinn_loop_status(log->loop);
	const struct hrpinn_loop_stats *stats = &status->stats;

	report_add_count(report, "rows", status->rows_written);
	report_add_count(report, "lost", log->lost);
	report_add_count(report, "late_wakeups", stats->late_wakeups);
	report_add_count(report, "slow_steps", stats->slow_steps);
	report_add_count(report, "backlog", stats->backlog);
	report_add_count(report, "skipped", stats->skipped);
	report_add_count(report, "stale", stats->stale);
	report_add_count(report, "out_of_range", stats->out_of_range);
	if (hrpinn_loop_config(log->loop)->observer.persistence) {
		report_add_count(report, "alarms", stats->alarms);
		json_object_set_new(report, "first_alarm_row",
				    stats->alarms ? json_integer((json_int_t)stats->first_alarm) :
						    json_null());
	}
}

void loop_log_summarise(const struct loop_log *log, bool json)
{
	const struct hrpinn_loop_config *config = hrpinn_loop_config(log->loop);
	const struct hrpinn_loop_shared *status = hrpinn_loop_status(log->loop);
	json_t *report = json_pack("{ss,ss,si,si,sI,sb}", "backend",
				   backend_names[log->runner->options.backend], "preemption",
				   host_preemption(), "cpu", config->cpu, "priority",
				   config->priority, "period_ns", (json_int_t)config->period_ns,
				   "one_sample_late", hrpinn_loop_layout(log->loop)->delayed);

	if (config->budget_ns)
		report_add_count(report, "reserved_ns", config->budget_ns);
	add_counts(report, log);
	json_object_set_new(report, "wakeup_ns",
			    timing_report(&status->stats.wakeup, status->rows_written, &log->wakeup,
					  json));
	json_object_set_new(report, "step_ns",
			    timing_report(&status->stats.step, status->rows_written, &log->step,
					  json));
	report_emulation(report);
	report_print(stderr, report, json);
	if (json)
		return;
	histogram_print(stderr, &log->step, "step, from wake-up to publication");
	histogram_print(stderr, &log->wakeup, "jitter, from deadline to wake-up");
}
