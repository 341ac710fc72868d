// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output.h"
#include "bpf/perfetto.h"
#include "host/host.h"
#include "hrpinnctl/child.h"
#include "hrpinnctl/histogram.h"
#include "lib/hrpinn.h"

#define POLL_MS 50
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

struct session {
	bool top, json, stop, stopped;
	double duration, interval;
	const char *perfetto_path;
	struct tracer *tracer;
	struct perfetto perfetto;
	json_t *slow; /* NULL without a threshold */
	uint64_t unlisted;
	struct culprit *culprit;
	struct mark *mark;
	size_t culprits, marks;
	uint64_t start_ns, drawn_ns, end_ns;
	pid_t child;
	int child_status;
};

static void blame(struct session *session, const char *name, uint64_t ns)
{
	size_t i = 0;

	while (i < session->culprits && strcmp(session->culprit[i].name, name) != 0)
		i++;
	if (i == session->culprits)
		*APPEND(session->culprit, session->culprits) = (struct culprit){ .name = name };
	session->culprit[i].count++;
	session->culprit[i].ns += ns;
	session->culprit[i].max_ns = MAX(session->culprit[i].max_ns, ns);
}

static void print_slow(struct session *session, const struct traced_section *section)
{
	const struct section_event *event = &section->event;
	char *program __autofree = tracer_program_name(session->tracer, event->event.program);

	printf("%.6f cpu %u %s (", (double)event->start_ns * 1e-9, event->cpu, program);
	print_plain(stdout, event->task);
	printf(" %u): %u steps in %.2f us;%s", event->pid, event->steps,
	       (double)(event->end_ns - event->start_ns) * 1e-3,
	       !section->interrupts		       ? " no interrupt" :
	       section->interrupts == TRACE_LOG_LENGTH ? " ...," :
							 "");
	for (int i = 0; i < section->interrupts; i++) {
		fputs(i ? ", " : " ", stdout);
		print_plain(stdout, tracer_interrupt_name(session->tracer, &section->interrupt[i]));
		printf(" %.2f us", (double)section->interrupt[i].own_ns * 1e-3);
	}
	putchar('\n');
}

static json_t *describe_slow(struct session *session, const struct traced_section *section)
{
	const struct section_event *event = &section->event;
	json_t *interrupts = json_array();

	for (int i = 0; i < section->interrupts; i++) {
		const struct interrupt *interrupt = &section->interrupt[i];

		json_array_append_new(
			interrupts,
			json_pack("{so, sI, sI}", "name",
				  report_text(tracer_interrupt_name(session->tracer, interrupt)),
				  "start_ns", interrupt->start_ns, "ns", interrupt->own_ns));
	}
	return json_pack("{si, si, si, so, sI, sI, si, so}", "id", event->event.program, "cpu",
			 event->cpu, "pid", event->pid, "task", report_text(event->task),
			 "start_ns", event->start_ns, "ns", event->end_ns - event->start_ns,
			 "steps", event->steps, "interrupts", interrupts);
}

static void on_section(void *context, const struct traced_section *section)
{
	struct session *session = context;

	if (session->perfetto_path)
		perfetto_add(&session->perfetto, section);
	if (!section->event.slow || session->stopped)
		return;
	session->stopped = session->stop;
	for (int i = 0; i < section->interrupts; i++)
		blame(session, tracer_interrupt_name(session->tracer, &section->interrupt[i]),
		      section->interrupt[i].own_ns);
	if (session->json && json_array_size(session->slow) < MAX_LISTED)
		json_array_append_new(session->slow, describe_slow(session, section));
	else if (session->json)
		session->unlisted++;
	else if (!session->top || session->stop)
		print_slow(session, section);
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

static json_t *end_row(const struct session *session, const struct tally *tally, json_t *row)
{
	struct histogram histogram = histogram_of(tally);

	json_object_update_new(row, json_pack("{sI, sI, sI, sI}", "faults", tally->faults,
					      "median_ns", histogram_quantile(&histogram, 0.5),
					      "p99_ns", histogram_quantile(&histogram, 0.99),
					      "max_ns", tally->max_ns));
	if (session->slow)
		report_add_count(row, "slow", tally->slow);
	return row;
}

static json_t *describe_programs(struct session *session)
{
	json_t *rows = json_array();
	size_t count;
	const struct traced_program *program = tracer_collect(session->tracer, &count);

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
		json_array_append_new(rows, end_row(session, tally, row));
		if (session->json) {
			json_object_set_new(row, "histogram", histogram_report(&histogram));
		} else {
			char *name __autofree = tracer_program_name(session->tracer, program->id);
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

static json_t *describe_culprits(struct session *session)
{
	json_t *rows = json_array();

	if (session->culprits)
		qsort(session->culprit, session->culprits, sizeof(struct culprit), costliest_first);
	for (size_t i = 0; i < session->culprits; i++) {
		const struct culprit *culprit = &session->culprit[i];

		json_array_append_new(rows, json_pack("{so, sI, sI, sI}", "name",
						      report_text(culprit->name), "count",
						      culprit->count, "total_ns", culprit->ns,
						      "max_ns", culprit->max_ns));
	}
	return rows;
}

/* Takes over @programs. */
static json_t *summarise(struct session *session, json_t *programs, uint64_t now_ns)
{
	struct tracer_losses losses = tracer_losses(session->tracer);
	json_t *report = json_pack("{sf, so}", "duration_s",
				   rint((double)(now_ns - session->start_ns) * 1e-6) * 1e-3,
				   "programs", programs);

	if (session->slow)
		json_object_set_new(report, "interrupts_in_slow_sections",
				    describe_culprits(session));
	report_add_count(report, "dropped_events", (losses.dropped + losses.untallied + losses.missed));
	report_emulation(report);
	return report;
}

static struct mark *mark_of(struct session *session, uint32_t id)
{
	for (size_t i = session->marks; i--;)
		if (session->mark[i].id == id)
			return &session->mark[i];
	*APPEND(session->mark, session->marks) = (struct mark){ .id = id };
	return &session->mark[session->marks - 1];
}

/* Rates are of the time since the last view; quantiles and counts, of the whole trace. */
static void draw_top(struct session *session, uint64_t now_ns)
{
	double seconds = (double)(now_ns - session->drawn_ns) * 1e-9;
	json_t *rows = json_array();
	size_t count;
	const struct traced_program *program = tracer_collect(session->tracer, &count);

	for (; count--; program++) {
		const struct tally *tally = program->tally;
		struct mark *mark = tally ? mark_of(session, program->id) : NULL;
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
		json_array_insert_new(rows, place, end_row(session, tally, row));
		json_array_remove(rows, TOP_ROWS);
	}
	fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
	report_print(stdout, summarise(session, rows, now_ns), false);
	session->drawn_ns = now_ns;
}

static bool is_over(struct session *session, uint64_t now_ns)
{
	if (session->child && waitpid(session->child, &session->child_status, WNOHANG) > 0) {
		session->child = 0;
		return true;
	}
	return cli_interrupted() || session->stopped || ferror(stdout) ||
	       (double)(now_ns - session->start_ns) * 1e-9 >= session->duration;
}

static int watch(struct session *session, const struct strings *command)
{
	uint64_t now_ns = host_clock_ns(CLOCK_MONOTONIC);
	int ret = 0;

	session->start_ns = session->drawn_ns = now_ns;
	cli_catch_interrupts();
	if (command->count)
		ret = child_start(&session->child, command->value, true);
	else
		cli_note("tracing; Ctrl-C ends it");
	while (!ret && !is_over(session, now_ns)) {
		ret = tracer_poll(session->tracer, POLL_MS);
		now_ns = host_clock_ns(CLOCK_MONOTONIC);
		if (session->top && !session->stopped &&
		    (double)(now_ns - session->drawn_ns) * 1e-9 >= session->interval)
			draw_top(session, now_ns);
		fflush(stdout);
	}
	session->end_ns = now_ns;
	ret = ret ?: tracer_stop(session->tracer);
	if (session->child) {
		kill(session->child, SIGTERM);
		waitpid(session->child, NULL, 0);
	}
	return ret;
}

static void explain_losses(const struct session *session)
{
	struct tracer_losses losses = tracer_losses(session->tracer);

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
	if (session->unlisted)
		cli_note("the report lists the first %d slow sections, and not the %" PRIu64
			 " after them",
			 MAX_LISTED, session->unlisted);
	if (session->perfetto.omitted)
		cli_note("%s holds the first %d sections, and not the %" PRIu64 " after them",
			 session->perfetto_path, PERFETTO_MAX_SECTIONS, session->perfetto.omitted);
}

static int conclude(struct session *session, const struct strings *command)
{
	json_t *report = summarise(session, describe_programs(session), session->end_ns);
	int status = session->child_status, ret = 0;

	if (session->json && session->slow)
		json_object_set(report, "slow_sections", session->slow);
	report_print(stdout, report, session->json);
	fflush(stdout);
	explain_losses(session);
	if (session->perfetto_path)
		ret = perfetto_write(&session->perfetto, session->tracer, session->perfetto_path);
	if (ret || !status || cli_interrupted())
		return ret;
	return child_check(command->value[0], status);
}

/* Also fails if the module is not loaded. A name wins over an id. */
static int find_program(const char *text, uint32_t *id)
{
	struct hrpinn_info *kept __autofree = NULL;
	double number;
	size_t count;
	int ret = hrpinn_list(&kept, &count);

	if (ret || !text)
		return ret;
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(kept[i].name, text)) {
			*id = kept[i].id;
			return 0;
		}
	}
	if (!parse_number(text, &number) || number < 1 || number > UINT32_MAX ||
	    number != floor(number))
		return fail(
			ENOENT,
			"--program: found \"%s\", expected an id or a name from \"hrpinnctl list\"",
			text);
	*id = (uint32_t)number;
	return 0;
}

static int trace(int argc, char **argv)
{
	struct session session = { .duration = INFINITY, .interval = 1 };
	struct tracer_options how = { .on_section = on_section, .context = &session };
	const char *program = NULL;
	double threshold = 0;
	long buffer_kib = 4096;
	const struct cli_option options[] = {
		OPT_SECONDS("duration,d", &session.duration, 1e-3, 1e9,
			    "stop after this long (default: at Ctrl-C, or when COMMAND ends)"),
		OPT_STRING("program,p", &program, "NAME", "watch one program, by name or id"),
		OPT_FLAG("top", &session.top, "keep a table of the busiest programs on the screen"),
		OPT_SECONDS("interval", &session.interval, 0.05, 3600,
			    "time between the views of --top (default: 1s)"),
		OPT_SECONDS("threshold,t", &threshold, 1e-9, 3600,
			    "show each longer section, with the interrupts that landed in it"),
		OPT_FLAG("stop", &session.stop, "stop at the first section over the threshold"),
		OPT_STRING("perfetto", &session.perfetto_path, "FILE",
			   "write a timeline of sections and interrupts, as JSON for Perfetto"),
		OPT_INTEGER("buffer", &buffer_kib, "KIB", 4, 1 << 20,
			    "room for events that wait to be read (default: 4096)"),
		OPT_FLAG("verbose", &how.verbose, "show libbpf's messages"),
		OPT_JSON(&session.json),
		{}
	};
	struct strings command = cli_parse(argc, argv, "[--] [COMMAND...]", options);
	int ret;

	if (session.stop && !threshold)
		cli_usage_error("--stop needs --threshold");
	if (session.top && session.json)
		cli_usage_error("--top has no JSON form");
	how.threshold_ns = llrint(threshold * 1e9);
	how.every_section = session.perfetto_path;
	how.buffer_size = getpagesize();
	while (how.buffer_size < (size_t)buffer_kib << 10)
		how.buffer_size *= 2;
	ret = session.perfetto_path ? output_check(session.perfetto_path, NULL) : 0;
	ret = ret ?: find_program(program, &how.program);
	session.tracer = ret ? NULL : tracer_open(&how);
	if (!session.tracer)
		return -EINVAL;

	session.slow = threshold ? json_array() : NULL;
	ret = watch(&session, &command) ?: conclude(&session, &command);
	json_decref(session.slow);
	perfetto_release(&session.perfetto);
	tracer_close(session.tracer);
	free(session.culprit);
	free(session.mark);
	return ret;
}

COMMAND(trace, "trace", "time the kernel's sections through BPF, and explain the slow ones");
