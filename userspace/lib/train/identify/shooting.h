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
	size_t head; /* they are estimated from this many samples; 0 for all */
	bool overlap; /* a window begins at every sample */
	size_t budget; /* of samples, met by leaving windows out evenly; 0 for all */
	const double *guess; /* as for start_guess() */
};

struct shooting {
	const struct simulator *simulator;
	bool estimate;
	size_t windows, samples; /* the second of the longest */
	size_t rows, residuals; /* of the longest window, and of all */
	struct window *window, *head; /* the second are the parts that set the starts */
	double *start; /* [windows][states] */
	double *follow; /* [windows][states][unknowns]: minus the start's derivatives */
	double firmness[HRPINN_MAX_STATES]; /* as in struct starter */
	double redundancy; /* by shooting_error(): successive residuals that count as one */
	size_t space; /* doubles of scratch */
};

/* Cuts @data into windows and finds their starts for the simulator's model as it is now. */
void shooting_init(struct shooting *shooting, const struct simulator *simulator,
		   const struct dataset *data, const struct shooting_plan *plan);
void shooting_release(struct shooting *shooting);

/* Improves estimated starts by up to @steps each, and gives the root mean square residual. */
double shooting_error(struct shooting *shooting, int steps);
/* The simulated states at up to @limit evenly chosen samples, each followed by its inputs. */
double *shooting_visits(const struct shooting *shooting, size_t limit, size_t *count);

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
