// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/output.h"
#include "support/host/host.h"
#include "hrpinnctl/child.h"
#include "hrpinnctl/doctor/doctor.h"
#include "hrpinnctl/trace/view.h"
#include "runtime/hrpinn.h"

#define POLL_MS 50

struct child {
	pid_t pid; /* 0 unless it is running */
	int status;
};

static bool is_over(const struct view *view, struct child *child, uint64_t now_ns)
{
	if (child->pid && waitpid(child->pid, &child->status, WNOHANG) > 0) {
		child->pid = 0;
		return true;
	}
	return cli_interrupted() || view->stopped || ferror(stdout) ||
	       (double)(now_ns - view->start_ns) * 1e-9 >= view->duration;
}

static int watch(struct view *view, const struct strings *command, struct child *child)
{
	uint64_t now_ns = host_clock_ns(CLOCK_MONOTONIC);
	int ret = 0;

	view->start_ns = view->drawn_ns = now_ns;
	cli_catch_interrupts();
	if (command->count)
		ret = child_start(&child->pid, command->value, true);
	else
		cli_note("tracing; Ctrl-C ends it");
	while (!ret && !is_over(view, child, now_ns)) {
		ret = tracer_poll(view->tracer, POLL_MS);
		now_ns = host_clock_ns(CLOCK_MONOTONIC);
		if (view->top && !view->stopped &&
		    (double)(now_ns - view->drawn_ns) * 1e-9 >= view->interval)
			view_top(view, now_ns);
		fflush(stdout);
	}
	view->end_ns = now_ns;
	ret = ret ?: tracer_stop(view->tracer);
	if (child->pid)
		child_stop(child->pid);
	return ret;
}

static int follow(struct view *view, const struct strings *command)
{
	struct child child = {};
	int ret = watch(view, command, &child);

	if (ret)
		return ret;
	view_summary(view);
	if (view->perfetto_path)
		ret = perfetto_write(&view->perfetto, view->tracer, view->perfetto_path);
	if (ret || !command->count || cli_interrupted())
		return ret;
	return child_check(command->value[0], child.status);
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

static int check_kernel(void)
{
	struct diagnosis tracing = diagnose_tracing();
	int ret = tracing.cure ? fail(ENOTSUP, "%s; %s", tracing.finding, tracing.cure) : 0;

	diagnosis_release(&tracing);
	return ret;
}

static int trace(int argc, char **argv)
{
	struct view view = { .duration = INFINITY, .interval = 1 };
	struct tracer_options how = { .on_section = view_section, .context = &view };
	const char *program = NULL;
	double threshold = 0;
	long buffer_kib = 4096;
	const struct cli_option options[] = {
		OPT_SECONDS("duration,d", &view.duration, 1e-3, 1e9,
			    "stop after this long (default: at Ctrl-C, or when COMMAND ends)"),
		OPT_STRING("program,p", &program, "NAME", "watch one program, by name or id"),
		OPT_FLAG("top", &view.top, "keep a table of the busiest programs on the screen"),
		OPT_SECONDS("interval", &view.interval, 0.05, 3600,
			    "time between the views of --top (default: 1s)"),
		OPT_SECONDS("threshold,t", &threshold, 1e-9, 3600,
			    "show each longer section, with the interrupts that landed in it"),
		OPT_FLAG("stop", &view.stop, "stop at the first section over the threshold"),
		OPT_STRING("perfetto", &view.perfetto_path, "FILE",
			   "write a timeline of sections and interrupts, as JSON for Perfetto"),
		OPT_INTEGER("buffer", &buffer_kib, "KIB", 4, 1 << 20,
			    "room for events that wait to be read (default: 4096)"),
		OPT_FLAG("verbose", &how.verbose, "show libbpf's messages"),
		OPT_JSON(&view.json),
		{}
	};
	struct strings command = cli_parse(argc, argv, "[--] [COMMAND...]", options);
	int ret;

	if (view.stop && !threshold)
		cli_usage_error("--stop needs --threshold");
	if (view.top && view.json)
		cli_usage_error("--top has no JSON form");
	how.threshold_ns = llrint(threshold * 1e9);
	how.every_section = view.perfetto_path;
	how.buffer_size = getpagesize();
	while (how.buffer_size < (size_t)buffer_kib << 10)
		how.buffer_size *= 2;
	ret = output_guard(view.perfetto_path, OUTPUT_TRACE);
	ret = ret ?: find_program(program, &how.program) ?: check_kernel();
	view.tracer = ret ? NULL : tracer_open(&how);
	if (!view.tracer)
		return -EINVAL;

	view.slow = threshold ? json_array() : NULL;
	ret = follow(&view, &command);
	view_release(&view);
	return ret;
}

COMMAND(trace, "trace", "time the kernel's sections through BPF, and explain the slow ones");
