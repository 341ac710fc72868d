// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <stdarg.h>
#include <time.h>

#include "model/public.h"
#include "train/optimise/watch.h"

#define REPORT_SECONDS 0.05

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
	return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void watch_init(struct watch *watch, const struct hrpinn_progress *progress)
{
	*watch = (struct watch){ .progress = progress, .owner = pthread_self(), .fraction = -1 };
}

void watch_stage(struct watch *watch, const char *format, ...)
{
	va_list arguments;

	if (!watch)
		return;
	va_start(arguments, format);
	vsnprintf(watch->stage, sizeof(watch->stage), format, arguments);
	va_end(arguments);
	watch->fraction = -1;
	watch->detail[0] = 0;
}

void watch_iteration(struct watch *watch, int done, int most, double error, double held_out)
{
	if (!watch)
		return;
	watch->fraction = (double)done / most;
	snprintf(watch->detail, sizeof(watch->detail),
		 isnan(held_out) ? ": iteration %d, error %.3g" :
				   ": iteration %d, error %.3g, held out %.3g",
		 done, error, held_out);
}

bool watch_stopped(struct watch *watch)
{
	if (!watch)
		return false;
	if (watch->stopped || !pthread_equal(watch->owner, pthread_self()))
		return watch->stopped;
	if (watch->deadline) {
		watch->stopped = now() > watch->deadline;
	} else if (now() >= watch->due) {
		watch->stopped = progress_report(watch->progress, watch->fraction, "%s%s",
						 watch->stage, watch->detail);
		watch->due = now() + REPORT_SECONDS;
	}
	return watch->stopped;
}

void watch_resume(struct watch *watch, double seconds)
{
	if (!watch || !watch->stopped)
		return;
	watch->deadline = now() + seconds;
	watch->stopped = false;
}
