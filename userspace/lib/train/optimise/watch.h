/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Passes progress to the library's caller, and the caller's wish to stop to every thread. */
#ifndef HRPINN_TRAIN_WATCH_H
#define HRPINN_TRAIN_WATCH_H

#include <pthread.h>

#include "model/hrpinn_model.h"
#include "support/base.h"

/* Every function but watch_init() accepts a NULL watch, which never stops. */
struct watch {
	const struct hrpinn_progress *progress;
	pthread_t owner;
	double due, deadline; /* on the monotonic clock, in seconds */
	_Atomic bool stopped;
	double fraction;
	char stage[64], detail[96];
};

/* @progress is called on this thread alone. */
void watch_init(struct watch *watch, const struct hrpinn_progress *progress);
/* Names the work that begins. */
void watch_stage(struct watch *watch, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* @held_out may be NaN. */
void watch_iteration(struct watch *watch, int done, int most, double error, double held_out);
/* Cheap enough for inner loops. Work that sees true may leave its results unfinished. */
bool watch_stopped(struct watch *watch);
/* After a stop, allows @seconds more for summing up. */
void watch_resume(struct watch *watch, double seconds);

#endif /* HRPINN_TRAIN_WATCH_H */
