/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The JSON of the library's reports. */
#ifndef HRPINN_TRAIN_REPORT_H
#define HRPINN_TRAIN_REPORT_H

#include <jansson.h>

#include "support/base.h"

/* null unless @value is finite. */
static inline json_t *json_finite(double value)
{
	return json_real(value) ?: json_null();
}

/* null unless @text is UTF-8. */
static inline json_t *json_name(const char *text)
{
	return json_string(text) ?: json_null();
}

/* Drops the reference to @report. The caller frees the text. */
static inline char *json_finish(json_t *report)
{
	char *text = json_dumps(report, JSON_COMPACT);

	json_decref(report);
	return must_have(text);
}

#endif /* HRPINN_TRAIN_REPORT_H */
