// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "hrpinnctl/histogram.h"
#include "hrpinnctl/trace/view.h"

#define MAX_LISTED 10000 /* slow sections in a JSON report */
#define TOP_ROWS 20

struct culprit {
	const char *name;
	uint64_t count, ns, max_ns;
};

/* What a program had done when the top view was last drawn. */
struct mark {
	uint32_t id;
	uint64_t steps, busy_ns;
};

static void blame(struct view *view, const char *name, uint64_t ns)
{
	size_t i = 0;

	while (i < view->culprits && strcmp(view->culprit[i].name, name) != 0)
		i++;
	if (i == view->culprits)
		*APPEND(view->culprit, view->culprits) = (struct culprit){ .name = name };
	view->culprit[i].count++;
	view->culprit[i].ns += ns;
	view->culprit[i].max_ns = MAX(view->culprit[i].max_ns, ns);
}

static void print_slow(struct view *view, const struct traced_section *section)
{
	const struct section_event *event = &section->event;
	char *program __autofree = tracer_program_name(view->tracer, event->event.program);

	printf("%.6f cpu %u %s (", (double)event->start_ns * 1e-9, event->cpu, program);
	print_plain(stdout, event->task);
	printf(" %u): %u steps in %.2f us;%s", event->pid, event->steps,
	       (double)(event->end_ns - event->start_ns) * 1e-3,
	       !section->interrupts		       ? " no interrupt" :
	       section->interrupts == TRACE_LOG_LENGTH ? " ...," :
							 "");
	for (int i = 0; i < section->interrupts; i++) {
		fputs(i ? ", " : " ", stdout);
		print_plain(stdout, tracer_interrupt_name(view->tracer, &section->interrupt[i]));
		printf(" %.2f us", (double)section->interrupt[i].own_ns * 1e-3);
	}
	putchar('\n');
}

static json_t *describe_slow(struct view *view, const struct traced_section *section)
{
	const struct section_event *event = &section->event;
	json_t *interrupts = json_array();

	for (int i = 0; i < section->interrupts; i++) {
		const struct interrupt *interrupt = &section->interrupt[i];

		json_array_append_new(
			interrupts,
			json_pack("{so, sI, sI}", "name",
				  report_text(tracer_interrupt_name(view->tracer, interrupt)),
				  "start_ns", interrupt->start_ns, "ns", interrupt->own_ns));
	}
	return json_pack("{si, si, si, so, sI, sI, si, so}", "id", event->event.program, "cpu",
			 event->cpu, "pid", event->pid, "task", report_text(event->task),
			 "start_ns", event->start_ns, "ns", event->end_ns - event->start_ns,
			 "steps", event->steps, "interrupts", interrupts);
}

void view_section(void *context, const struct traced_section *section)
{
	struct view *view = context;

	if (view->perfetto_path)
		perfetto_add(&view->perfetto, section);
	if (!section->event.slow || view->stopped)
		return;
	view->stopped = view->stop;
	for (int i = 0; i < section->interrupts; i++)
		blame(view, tracer_interrupt_name(view->tracer, &section->interrupt[i]),
		      section->interrupt[i].own_ns);
	if (view->json && json_array_size(view->slow) < MAX_LISTED)
		json_array_append_new(view->slow, describe_slow(view, section));
	else if (view->json)
		view->unlisted++;
	else if (!view->top || view->stop)
		print_slow(view, section);
}

static struct histogram histogram_of(const struct tally *tally)
{
	struct histogram histogram = { .total = tally->sections, .max_ns = tally->max_ns };

	memcpy(histogram.count, tally->count, sizeof(histogram.count));
	return histogram;
}

static json_t *start_row(const struct traced_program *program)
{
	return json_pack("{si, so, so}", "id", program->id, "name",
			 report_text(*program->name ? program->name : NULL), "task",
			 report_text(program->tally->task));
}

static json_t *end_row(const struct view *view, const struct tally *tally, json_t *row)
{
	struct histogram histogram = histogram_of(tally);

	json_object_update_new(row, json_pack("{sI, sI, sI, sI}", "faults", tally->faults,
					      "median_ns", histogram_quantile(&histogram, 0.5),
					      "p99_ns", histogram_quantile(&histogram, 0.99),
					      "max_ns", tally->max_ns));
	if (view->slow)
		report_add_count(row, "slow", tally->slow);
	return row;
}

static json_t *describe_programs(struct view *view)
{
	json_t *rows = json_array();
	size_t count;
	const struct traced_program *program = tracer_collect(view->tracer, &count);

	for (; count--; program++) {
		const struct tally *tally = program->tally;
		struct histogram histogram;
		json_t *row;

		if (!tally)
			continue;
		histogram = histogram_of(tally);
		row = start_row(program);
		json_object_update_new(row, json_pack("{sI, sI, sI, sI}", "steps", tally->steps,
						      "sections", tally->sections, "rollouts",
						      tally->rollouts, "busy_ns", tally->busy_ns));
		json_array_append_new(rows, end_row(view, tally, row));
		if (view->json) {
			json_object_set_new(row, "histogram", histogram_report(&histogram));
		} else {
			char *name __autofree = tracer_program_name(view->tracer, program->id);
			char *title __autofree = xasprintf("sections of %s", name);

			histogram_print(stdout, &histogram, title);
		}
	}
	return rows;
}

static int costliest_first(const void *a, const void *b)
{
	const struct culprit *x = a, *y = b;

	return (x->ns < y->ns) - (x->ns > y->ns);
}

static json_t *describe_culprits(struct view *view)
{
	json_t *rows = json_array();

	if (view->culprits)
		qsort(view->culprit, view->culprits, sizeof(struct culprit), costliest_first);
	for (size_t i = 0; i < view->culprits; i++) {
		const struct culprit *culprit = &view->culprit[i];

		json_array_append_new(rows, json_pack("{so, sI, sI, sI}", "name",
						      report_text(culprit->name), "count",
						      culprit->count, "total_ns", culprit->ns,
						      "max_ns", culprit->max_ns));
	}
	return rows;
}

/* Takes over @programs. */
static json_t *summarise(struct view *view, json_t *programs, uint64_t now_ns)
{
	struct tracer_losses losses = tracer_losses(view->tracer);
	json_t *report = json_pack("{sf, so}", "duration_s",
				   rint((double)(now_ns - view->start_ns) * 1e-6) * 1e-3,
				   "programs", programs);

	if (view->slow)
		json_object_set_new(report, "interrupts_in_slow_sections", describe_culprits(view));
	report_add_count(report, "dropped_events",
			 (losses.dropped + losses.untallied + losses.missed));
	report_emulation(report);
	return report;
}

static struct mark *mark_of(struct view *view, uint32_t id)
{
	for (size_t i = view->marks; i--;)
		if (view->mark[i].id == id)
			return &view->mark[i];
	*APPEND(view->mark, view->marks) = (struct mark){ .id = id };
	return &view->mark[view->marks - 1];
}

/* Rates are of the time since the last view; quantiles and counts, of the whole trace. */
void view_top(struct view *view, uint64_t now_ns)
{
	double seconds = (double)(now_ns - view->drawn_ns) * 1e-9;
	json_t *rows = json_array();
	size_t count;
	const struct traced_program *program = tracer_collect(view->tracer, &count);

	for (; count--; program++) {
		const struct tally *tally = program->tally;
		struct mark *mark = tally ? mark_of(view, program->id) : NULL;
		double steps, busy_ns, percent;
		size_t place = 0;
		json_t *row;

		if (!mark || (program->unloaded && mark->steps == tally->steps))
			continue;
		steps = (double)(tally->steps - mark->steps);
		busy_ns = (double)(tally->busy_ns - mark->busy_ns);
		percent = rint(busy_ns / seconds * 1e-5) / 100;
		*mark = (struct mark){ program->id, tally->steps, tally->busy_ns };
		row = start_row(program);
		json_object_update_new(row, json_pack("{sf, sI, so}", "cpu%", percent, "steps/s",
						      llrint(steps / seconds), "ns/step",
						      report_number(rint(busy_ns / steps))));
		while (json_real_value(json_object_get(json_array_get(rows, place), "cpu%")) >
		       percent)
			place++;
		json_array_insert_new(rows, place, end_row(view, tally, row));
		json_array_remove(rows, TOP_ROWS);
	}
	fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
	report_print(stdout, summarise(view, rows, now_ns), false);
	view->drawn_ns = now_ns;
}

static void explain_losses(const struct view *view)
{
	struct tracer_losses losses = tracer_losses(view->tracer);

	if (losses.dropped)
		cli_note(
			"%" PRIu64
			" events found the buffer full; the counts and histograms are whole. Raise --buffer or --threshold",
			losses.dropped);
	if (losses.untallied)
		cli_note(
			"%" PRIu64
			" events are not counted: too many programs ran at once; choose one with --program",
			losses.untallied);
	if (losses.missed)
		cli_note("%" PRIu64
			 " events are not counted: they came while BPF was busy on their CPU",
			 losses.missed);
	if (view->unlisted)
		cli_note("the report lists the first %d slow sections, and not the %" PRIu64
			 " after them",
			 MAX_LISTED, view->unlisted);
	if (view->perfetto.omitted)
		cli_note("%s holds the first %d sections, and not the %" PRIu64 " after them",
			 view->perfetto_path, PERFETTO_MAX_SECTIONS, view->perfetto.omitted);
}

void view_summary(struct view *view)
{
	json_t *report = summarise(view, describe_programs(view), view->end_ns);

	if (view->json && view->slow)
		json_object_set(report, "slow_sections", view->slow);
	report_print(stdout, report, view->json);
	fflush(stdout);
	explain_losses(view);
}

void view_release(struct view *view)
{
	json_decref(view->slow);
	perfetto_release(&view->perfetto);
	tracer_close(view->tracer);
	free(view->culprit);
	free(view->mark);
}
