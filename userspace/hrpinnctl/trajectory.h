/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A rollout of any length, taken in chunks of bounded time and memory, and its rows as CSV. */
#ifndef HRPINN_TRAJECTORY_H
#define HRPINN_TRAJECTORY_H

#include "hrpinnctl/scenario.h"

struct trajectory {
	struct runner *runner;
	const struct scenario *scenario;
	uint64_t steps, every; /* as in struct hrpinn_rollout */
	uint32_t flags;
	uint64_t chunk; /* most steps at a time; the caller may lower it */
	double state[HRPINN_MAX_STATES];
	struct hrpinn_result total; /* total.rows counts the latest chunk's too */
	float *rows; /* of the latest chunk */
	size_t count;
	int error;
};

void trajectory_start(struct trajectory *trajectory, struct runner *runner,
		      const struct scenario *scenario, uint64_t steps, uint64_t every,
		      uint32_t flags);
/*
 * Takes the next chunk, or returns false if none is left. A blow-up (-ERANGE), Ctrl-C
 * (-EINTR) or other failure makes its chunk the last and sets @error; its rows are valid.
 */
bool trajectory_next(struct trajectory *trajectory);
void trajectory_release(struct trajectory *trajectory);

/* Prints "t", for a plant, then the states and outputs; and no line end. */
void csv_print_header(FILE *stream, const struct runner *runner);

/* Spells start + k * step without the noise of binary fractions. */
struct timeline {
	double start, step;
	int decimals;
};

struct timeline timeline_of(double start, double step);
/* These two return the end and add no NUL. Each number takes at most NUMBER_TEXT_SIZE bytes. */
char *timeline_format(const struct timeline *timeline, char *text, uint64_t k);
/* A comma before each of @values. */
char *csv_format_floats(char *text, const float *values, size_t count);

/* Prints and flushes the latest chunk's rows. Fails if @stream does. */
int trajectory_print(const struct trajectory *trajectory, FILE *stream);

#endif /* HRPINN_TRAJECTORY_H */
