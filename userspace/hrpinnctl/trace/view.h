/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a trace shows: slow sections as they come, the top table, and the summary. */
#ifndef HRPINN_TRACE_VIEW_H
#define HRPINN_TRACE_VIEW_H

#include "trace/perfetto.h"
#include "hrpinnctl/common/cli.h"

struct view {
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
};

/* The tracer's callback; @context is the view. */
void view_section(void *context, const struct traced_section *section);
void view_top(struct view *view, uint64_t now_ns);
void view_summary(struct view *view);
/* Closes the tracer too. */
void view_release(struct view *view);

#endif /* HRPINN_TRACE_VIEW_H */
