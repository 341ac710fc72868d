/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Eigenvalues of a small matrix. A board that only runs models need not have LAPACK. */
#ifndef HRPINN_EIGENVALUES_H
#define HRPINN_EIGENVALUES_H

#include <complex.h>
#include <stdbool.h>

/* Sets @value[@n] for @matrix[@n][@n]. False if an entry is not finite, or they do not converge. */
bool eigenvalues(const double *matrix, int n, double complex *value);

#endif /* HRPINN_EIGENVALUES_H */
