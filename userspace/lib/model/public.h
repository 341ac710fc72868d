/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* For the code behind any public header: what a public model holds, and how to report progress. */
#ifndef HRPINN_MODEL_PUBLIC_H
#define HRPINN_MODEL_PUBLIC_H

#include "model/hrpinn_model.h"
#include "model/model.h"

/**
 * struct hrpinn_model - a model as the library's users hold it
 * @model: as it runs; without networks, its plant's residuals have been dropped
 * @origin: names it in messages
 */
struct hrpinn_model {
	struct model *model;
	char *origin;
};

/* Takes over @model and copies @origin. A NULL @model passes on the failure to make it. */
struct hrpinn_model *model_wrap(struct model *model, const char *origin);

/* Gives 0, or -EINTR and a message if the caller wants to stop. @progress may be NULL. */
int progress_report(const struct hrpinn_progress *progress, double fraction, const char *format,
		    ...) __attribute__((format(printf, 3, 4)));
void progress_note(const struct hrpinn_progress *progress, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif /* HRPINN_MODEL_PUBLIC_H */
