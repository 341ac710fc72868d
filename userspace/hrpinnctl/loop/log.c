// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/host/host.h"
#include "hrpinnctl/common/measurements.h"
#include "hrpinnctl/loop/log.h"

const char *const loop_contexts[] = { "any", "interrupt", "thread", NULL };

/* No signal's name has a dot in it. */
void loop_log_start(struct loop_log *log, double start)
{
	static const char *const status[] = { "loop.wakeup_ns", "loop.step_ns",	     "loop.late",
					      "loop.stale",	"loop.out_of_range", "loop.skipped",
					      "loop.lost" };
	const struct hrpinn_loop_observer *observer = &hrpinn_loop_config(log->loop)->observer;
	const struct hrpinn_variable *signal = hrpinn_runner_signals(log->runner);
	struct table_writer *writer = &log->writer;

	writer->stream = stdout;
	log->axis = time_axis_of(start, hrpinn_runner_info(log->runner)->step);
	rows_put_names(writer, log->runner);
	for (unsigned int j = 0; j < observer->measurements; j++) {
		char *heading __autofree =
			xasprintf("innovation.%s",
				  signal[measured_signal(log->runner, observer->column[j])].name);

		table_put_text(writer, heading);
	}
	if (observer->measurements) {
		table_put_text(writer, "loop.level");
		table_put_text(writer, "loop.alarm");
	}
	if (log->writes)
		table_put_text(writer, "loop.write_ns");
	for (size_t i = 0; i < ARRAY_SIZE(status); i++)
		table_put_text(writer, status[i]);
	table_end_row(writer);
}

static void print_row(struct loop_log *log, const struct hrpinn_loop_row *row, uint64_t step,
		      uint64_t wakeup_ns, uint64_t lost)
{
	size_t measurements = hrpinn_loop_config(log->loop)->observer.measurements;
	const struct hrpinn_info *info = hrpinn_runner_info(log->runner);
	struct table_writer *writer = &log->writer;

	table_put_time(writer, &log->axis, step);
	table_put_doubles(writer, hrpinn_loop_values(log->loop),
			  measurements + info->states + info->outputs);
	if (measurements) {
		table_put_floats(writer, &row->level, 1);
		table_put_count(writer, !!(row->flags & HRPINN_ROW_ALARM));
	}
	if (log->writes)
		table_put_count(writer, row->write_ns);
	table_put_count(writer, wakeup_ns);
	table_put_count(writer, row->publish_ns - row->wake_ns);
	table_put_count(writer, !!(row->flags & HRPINN_ROW_LATE));
	table_put_count(writer, !!(row->flags & HRPINN_ROW_STALE));
	table_put_count(writer, !!(row->flags & HRPINN_ROW_OUT_OF_RANGE));
	table_put_count(writer, row->period - row->sequence);
	table_put_count(writer, lost);
	table_end_row(writer);
}

void loop_log_row(struct loop_log *log, const struct hrpinn_loop_row *row, uint64_t lost)
{
	bool outputs_first = hrpinn_loop_options(log->loop)->flags & HRPINN_OPTION_OUTPUTS_FIRST;
	uint64_t wakeup_ns = MAX(row->wake_ns, row->deadline_ns) - row->deadline_ns;
	uint64_t step = row->sequence - outputs_first;

	if (!(step % log->every))
		print_row(log, row, step, wakeup_ns, lost);
	log->lost += lost;
	log->last_period = row->period;
	log->last_ns = row->deadline_ns;
	if (!log->first_period) {
		log->first_period = row->period;
		log->first_ns = row->deadline_ns;
	}
	histogram_add(&log->wakeup, wakeup_ns, 1);
	histogram_add(&log->step, row->publish_ns - row->wake_ns, 1);
	histogram_add(&log->write, row->write_ns, log->writes);
}

double loop_log_interval(const struct loop_log *log)
{
	return (double)(log->last_ns - log->first_ns) / 1e9 /
	       (double)MAX(log->last_period - log->first_period, 1);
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
	if (stats->alarms || hrpinn_loop_config(log->loop)->observer.persistence) {
		report_add_count(report, "alarms", stats->alarms);
		json_object_set_new(report, "first_alarm_row",
				    stats->alarms ? json_integer((json_int_t)stats->first_alarm) :
						    json_null());
	}
}

static json_t *describe(const struct loop_log *log)
{
	const struct hrpinn_loop_config *config = hrpinn_loop_config(log->loop);
	const struct hrpinn_loop_options *options = hrpinn_loop_options(log->loop);
	bool interrupt = hrpinn_loop_status(log->loop)->context == HRPINN_CONTEXT_INTERRUPT;
	json_t *report = json_pack(
		"{ss,ss,ss,ss,si,si,sI,sb}", "backend",
		source_backends[hrpinn_runner_backend(log->runner)], "context",
		loop_contexts[interrupt ? HRPINN_CONTEXT_INTERRUPT : HRPINN_CONTEXT_THREAD], "why",
		hrpinn_loop_reason(log->loop), "preemption", host_preemption(), "cpu", config->cpu,
		"priority", config->priority, "period_ns", (json_int_t)config->period_ns,
		"one_sample_late", hrpinn_loop_layout(log->loop)->delayed);

	if (options->trigger_ns)
		report_add_number(report, "trigger_interval_ns", loop_log_interval(log) * 1e9);
	if (options->early_ns)
		report_add_count(report, "early_ns", options->early_ns);
	if (config->budget_ns)
		report_add_count(report, "reserved_ns", config->budget_ns);
	return report;
}

void loop_log_summarise(const struct loop_log *log, bool json)
{
	const struct hrpinn_loop_shared *status = hrpinn_loop_status(log->loop);
	uint64_t rows = status->rows_written;
	json_t *report = describe(log);

	add_counts(report, log);
	json_object_set_new(report, "wakeup_ns",
			    timing_report(&status->stats.wakeup, rows, &log->wakeup, json));
	json_object_set_new(report, "step_ns",
			    timing_report(&status->stats.step, rows, &log->step, json));
	if (log->writes)
		json_object_set_new(report, "write_ns",
				    timing_report(&status->write, rows, &log->write, json));
	report_emulation(report);
	report_print(stderr, report, json);
	if (json)
		return;
	histogram_print(stderr, &log->step, "step, from wake-up to publication");
	if (log->writes)
		histogram_print(stderr, &log->write, "jitter, from deadline to the actuators");
	else
		histogram_print(stderr, &log->wakeup, "jitter, from deadline to wake-up");
}
