/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Multiple shooting: recordings cut into windows, each simulated from a start of its own.
 *
 * Estimated starts are unknowns too, but each matters to one window only. So they are eliminated
 * there, as in variable projection: the optimiser sees the part of the Jacobian that no change of
 * the start can cancel, and the start follows each change of the unknowns to first order.
 */
#ifndef HRPINN_TRAIN_SHOOTING_H
#define HRPINN_TRAIN_SHOOTING_H

#include "train/identify/start.h"

struct shooting_plan {
	size_t steps; /* of a window, at most */
	bool estimate; /* the starts; otherwise they are the measurements */
	bool noisy; /* each channel is weighted by its own errors, not by its deviation */
	size_t head; /* starts are estimated from this many samples; 0 for all */
	bool overlap; /* a window begins at every sample */
	size_t budget; /* of samples, met by leaving windows out evenly; 0 for all */
	const double *guess; /* as for start_guess() */
};

struct shooting {
	const struct simulator *simulator;
	bool estimate, noisy;
	size_t windows, samples; /* the second of the longest */
	size_t rows; /* residuals of the longest window */
	size_t measurements, count[DATA_MAX_CHANNELS]; /* in all, and of each channel */
	struct window *window, *head; /* the second are the parts that set the starts */
	double *start; /* [windows][states] */
	double *follow; /* [windows][states][unknowns]: minus the start's derivatives */
	double precision[PLANT_MAX_STATES]; /* as in struct start_estimator */
	double *squares; /* [windows][channels]: of the latest errors, in deviations */
	size_t space; /* doubles of scratch */

	/* By shooting_error() */
	double redundancy; /* successive residuals that count as one */
	bool white; /* they are noise: their means over blocks show no more */
};

/* Cuts @data into windows and finds their starts for the simulator's model as it is now. */
void shooting_init(struct shooting *shooting, const struct simulator *simulator,
		   const struct dataset *data, const struct shooting_plan *plan);
void shooting_release(struct shooting *shooting);

/*
 * Improves estimated starts by up to @steps each, and gives the root mean square error, in
 * deviations. If the data are noisy it is the geometric mean over the channels, which is least where
 * the data are most likely for sensors whose noise is not known.
 */
double shooting_error(struct shooting *shooting, int steps);
/* Sets @gain so that each channel's latest errors would have that same size. */
void shooting_balance(const struct shooting *shooting, double *gain);

enum visit_kind {
	VISIT_STATES,
	VISIT_FEATURES
};

/* What the simulation passes through at up to @limit evenly chosen samples. The caller frees it. */
double *shooting_visits(const struct shooting *shooting, enum visit_kind kind, size_t limit,
			size_t *count);

/*
 * For Levenberg-Marquardt. The unknowns have changed by @moved since the last Jacobian was
 * taken; shooting_settle() must be told so before the next. @r is shooting->rows long.
 */
void shooting_settle(struct shooting *shooting, const double *moved);
void shooting_residuals(struct shooting *shooting, size_t k, const double *moved, uint64_t seed,
			double *r, double *scratch);
void shooting_jacobian(struct shooting *shooting, size_t k, uint64_t seed, double *r,
		       double *jacobian, double *scratch);

#endif /* HRPINN_TRAIN_SHOOTING_H */
