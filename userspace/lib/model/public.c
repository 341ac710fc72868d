// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdarg.h>

#include "model/public.h"

struct hrpinn_model *model_wrap(struct model *model, const char *origin)
{
	struct hrpinn_model *wrapped;

	if (!model)
		return NULL;
	wrapped = NEW(struct hrpinn_model, 1);
	wrapped->model = model;
	wrapped->origin = xstrdup(origin);
	return wrapped;
}

int progress_report(const struct hrpinn_progress *progress, double fraction, const char *format,
		    ...)
{
	char text[256];
	va_list args;

	if (!progress || !progress->report)
		return 0;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return progress->report(progress->context, fraction, text) ? 0 : fail(EINTR, "interrupted");
}

void progress_note(const struct hrpinn_progress *progress, const char *format, ...)
{
	char text[1024];
	va_list args;

	if (!progress || !progress->note)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	progress->note(progress->context, text);
}
