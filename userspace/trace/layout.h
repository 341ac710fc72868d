/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_TRACE_LAYOUT_H
#define HRPINN_TRACE_LAYOUT_H

#include "trace/record.h"

/* Reads it from the running kernel's "format" files, in tracefs. */
int record_layout_read(struct record_layout *layout);

#endif /* HRPINN_TRACE_LAYOUT_H */
