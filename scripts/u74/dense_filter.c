// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The peer in scripts/bench/control: a textbook extended Kalman filter with dense matrices, around
 * CasADi's code for a step and its Jacobian. given.h has the sizes N, M and SENSORS, the type real,
 * and the arrays x, u, y, h, q and r.
 */
#include "given.h"
#include "marked.h"

int step(const real **argument, real **result, long long *iw, real *w, int memory);

static real p[N][N];

static void correct(void)
{
	real hp[SENSORS][N + 1] = {}, s[SENSORS][SENSORS] = {}, solved[SENSORS][N + 1];

	for (int j = 0; j < SENSORS; j++) {
		hp[j][N] = y[j];
		for (int k = 0; k < N; k++) {
			hp[j][N] -= h[j][k] * x[k];
			for (int i = 0; i < N; i++)
				hp[j][i] += h[j][k] * p[k][i];
		}
		for (int l = 0; l < SENSORS; l++)
			for (int k = 0; k < N; k++)
				s[j][l] += hp[j][k] * h[l][k];
		s[j][j] += r[j];
	}
	/* Gauss-Jordan elimination gives S^-1 [H P, innovation]. */
	__builtin_memcpy(solved, hp, sizeof(hp));
	for (int j = 0; j < SENSORS; j++) {
		real inverse = 1 / s[j][j];

		for (int k = 0; k < SENSORS; k++)
			s[j][k] *= inverse;
		for (int k = 0; k <= N; k++)
			solved[j][k] *= inverse;
		for (int l = 0; l < SENSORS; l++) {
			real factor = s[l][j];

			if (l == j)
				continue;
			for (int k = 0; k < SENSORS; k++)
				s[l][k] -= factor * s[j][k];
			for (int k = 0; k <= N; k++)
				solved[l][k] -= factor * solved[j][k];
		}
	}
	for (int i = 0; i < N; i++) {
		for (int j = 0; j < SENSORS; j++) {
			x[i] += hp[j][i] * solved[j][N];
			for (int k = 0; k < N; k++)
				p[i][k] -= hp[j][i] * solved[j][k];
		}
	}
}

static void predict(void)
{
	real next[N], by_columns[N][N], fp[N][N] = {};

	step((const real *[]){ x, u }, (real *[]){ next, by_columns[0] }, 0, 0, 0);
	for (int i = 0; i < N; i++) {
		x[i] = next[i];
		for (int k = 0; k < N; k++)
			for (int j = 0; j < N; j++)
				fp[i][j] += by_columns[k][i] * p[k][j];
	}
	__builtin_memset(p, 0, sizeof(p));
	for (int i = 0; i < N; i++) {
		for (int k = 0; k < N; k++)
			for (int j = 0; j < N; j++)
				p[i][j] += fp[i][k] * by_columns[k][j];
		p[i][i] += q[i];
	}
}

int run(void)
{
	for (int i = 0; i < N; i++)
		p[i][i] = 1;
	u74_begin();
	for (int period = 0; period < PERIODS; period++) {
		correct();
		predict();
	}
	u74_end();
	return !(p[0][0] > 0 && p[0][0] < 1);
}
