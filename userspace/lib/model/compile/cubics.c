// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Pieces are grown from left to right, each about as long as the tolerance
 * allows. All positions are the register's, so that a jump falls between the
 * same two floats as it does for the reference.
 */
#include <float.h>
#include <math.h>

#include "model/compile/cubics.h"

/* Beyond the outermost breaks: distances at which the curves are checked. Then they are lines. */
static const double settling[] = { 1, 3, 7, 15, 40 };

#define MAX_BREAKS (CURVES_MAX_BREAKS + 2 * ARRAY_SIZE(settling))
#define FARTHEST 1e30
#define ROUNDING 0x1p-25 /* no piece needs to be better than a float can show */
#define EXTREME M_SQRT1_2 /* of the fourth Chebyshev polynomial */

/* sum over k of c[k] t^k, with t = (x - middle) / half */
struct trial {
	double middle, half;
	double c[4][HRPINN_MAX_WIDTH];
};

struct fit {
	struct cubics *cubics;
	double breaks[MAX_BREAKS]; /* floats, rising */
	size_t count;
	struct trial trial[2];
};

static void evaluate(const struct cubics *cubics, double x, double *y)
{
	cubics->curves->evaluate(cubics->curves->context, cubics->input,
				 cubics->operand.scale * x + cubics->operand.offset, y);
}

/* A smooth curve's second difference shrinks with the square of the distance. */
static bool is_rough_at(const struct curves *curves, int input, int width, double point)
{
	double step = 1e-7 * fmax(1, fabs(point)), y[3][HRPINN_MAX_WIDTH];

	for (int k = 0; k < 3; k++)
		curves->evaluate(curves->context, input, point + (k - 1) * step, y[k]);
	for (int j = 0; j < width; j++)
		if (fabs(y[0][j] - 2 * y[1][j] + y[2][j]) > 1e-2 * step)
			return true;
	return false;
}

bool curves_are_rough(const struct curves *curves, int input, int width)
{
	double point[CURVES_MAX_BREAKS];

	for (int k = curves->breaks(curves->context, input, point); k--;)
		if (is_rough_at(curves, input, width, point[k]))
			return true;
	return false;
}

/* The least float that lies, along the register's axis, beyond the curves' break at @point. */
static double break_position(const struct operand *operand, double point)
{
	float x =
		(float)fmax(-FARTHEST, fmin((point - operand->offset) / operand->scale, FARTHEST));
	bool before = operand->scale * x + operand->offset < point;

	return before == (operand->scale > 0) ? nextafterf(x, INFINITY) : x;
}

static void find_breaks(struct fit *fit)
{
	struct cubics *cubics = fit->cubics;
	size_t count = cubics->curves->breaks(cubics->curves->context, cubics->input, fit->breaks);
	double *point = fit->breaks, first, last;

	sort_doubles(point, count);
	first = point[0];
	last = point[count - 1];
	for (size_t k = 0; k < ARRAY_SIZE(settling); k++) {
		point[count++] = first - settling[k];
		point[count++] = last + settling[k];
	}
	for (size_t k = 0; k < count; k++)
		point[k] = break_position(&cubics->operand, point[k]);
	sort_doubles(point, count);
	fit->count = count;
}

static void interpolate(const struct cubics *cubics, struct trial *trial)
{
	static const double node[] = { -CHEBYSHEV_FAR, -CHEBYSHEV_NEAR, CHEBYSHEV_NEAR,
				       CHEBYSHEV_FAR };
	const double near2 = CHEBYSHEV_NEAR * CHEBYSHEV_NEAR,
		     gap = CHEBYSHEV_FAR * CHEBYSHEV_FAR - near2;
	double(*c)[HRPINN_MAX_WIDTH] = trial->c;

	for (int k = 0; k < 4; k++)
		evaluate(cubics, trial->middle + node[k] * trial->half, c[k]);
	for (int j = 0; j < cubics->width; j++) {
		double even_near = (c[2][j] + c[1][j]) / 2, even_far = (c[3][j] + c[0][j]) / 2;
		double odd_near = (c[2][j] - c[1][j]) * (0.5 / CHEBYSHEV_NEAR);
		double odd_far = (c[3][j] - c[0][j]) * (0.5 / CHEBYSHEV_FAR);

		c[2][j] = (even_far - even_near) * (1 / gap);
		c[3][j] = (odd_far - odd_near) * (1 / gap);
		c[0][j] = even_near - c[2][j] * near2;
		c[1][j] = odd_near - c[3][j] * near2;
	}
}

/* The error at @x as a share of what is allowed, or @worst if that is more. */
static double error_at(const struct cubics *cubics, const struct trial *trial, double x,
		       double worst)
{
	double t = (x - trial->middle) / trial->half, y[HRPINN_MAX_WIDTH];
	const double(*c)[HRPINN_MAX_WIDTH] = trial->c;

	evaluate(cubics, x, y);
	for (int j = 0; j < cubics->width; j++) {
		double error = fabs(((c[3][j] * t + c[2][j]) * t + c[1][j]) * t + c[0][j] - y[j]);
		double allowed = cubics->tolerance + ROUNDING * fabs(y[j]);

		if (error > worst * allowed)
			worst = error / allowed;
	}
	return worst;
}

/* Fits the floats from @start to just below @end, and gives the error as error_at() does. */
static double attempt(const struct fit *fit, struct trial *trial, double start, double end)
{
	static const double check[] = { -EXTREME, 0, EXTREME };
	const struct cubics *cubics = fit->cubics;
	double last = nextafterf((float)end, -INFINITY), before = start, worst;

	trial->middle = (start + last) / 2;
	trial->half = (last - start) / 2;
	interpolate(cubics, trial);
	if (trial->half == 0) {
		trial->half = 1;
		return 0;
	}
	worst = error_at(cubics, trial, last, error_at(cubics, trial, start, 0));
	for (size_t k = 0; k < ARRAY_SIZE(check); k++)
		worst = error_at(cubics, trial, trial->middle + check[k] * trial->half, worst);
	for (size_t k = 0; k < fit->count && fit->breaks[k] < end && worst <= 1; k++) {
		if (fit->breaks[k] <= before)
			continue;
		worst = error_at(cubics, trial, (before + fit->breaks[k]) / 2, worst);
		before = fit->breaks[k];
		worst = error_at(cubics, trial, before, worst);
	}
	return before > start && worst <= 1 ? error_at(cubics, trial, (before + last) / 2, worst) :
					      worst;
}

/* The number of breaks up to @x. */
static size_t breaks_to(const struct fit *fit, double x)
{
	size_t k = 0;

	while (k < fit->count && fit->breaks[k] <= x)
		k++;
	return k;
}

/* The best end after @start and up to @wish: a bucket's edge, else a break, else a float. */
static double choose_end(const struct fit *fit, double start, double wish)
{
	const struct axis *axis = &fit->cubics->axis;
	double end = fmax((float)wish, nextafterf((float)start, INFINITY));
	double bucket = axis_bucket(axis, (float)end), before;

	if (end >= fit->breaks[fit->count - 1])
		return fit->breaks[fit->count - 1];
	if (bucket >= 0 && bucket < axis->count && axis_edge(axis, (int)bucket) > start)
		return axis_edge(axis, (int)bucket);
	before = fit->breaks[breaks_to(fit, end) - 1];
	return before > start ? before : end;
}

/* Gives the end of the piece from @start, which is left in trial[0]. The error goes as length^4. */
static double grow_piece(struct fit *fit, double start, double *length)
{
	double good = start, bad = INFINITY, next_break = fit->breaks[breaks_to(fit, start)];

	for (;;) {
		double end = choose_end(fit, start, start + *length), error;

		if (end >= bad)
			end = choose_end(fit, start, (good + bad) / 2);
		if (end <= good || end >= bad) {
			if (good > start)
				return good;
			end = nextafterf((float)start, INFINITY);
		}
		error = attempt(fit, &fit->trial[1], start, end);
		*length = (end - start) * fmax(0.25, fmin(0.95 / sqrt(sqrt(error)), 4));
		if (error > 1) {
			bad = end;
			if (end > next_break && good < next_break)
				*length = fmax(*length, next_break - start);
		} else {
			good = end;
			fit->trial[0].middle = fit->trial[1].middle;
			fit->trial[0].half = fit->trial[1].half;
			for (int k = 0; k < 4; k++)
				memcpy(fit->trial[0].c[k], fit->trial[1].c[k],
				       fit->cubics->width * sizeof(double));
			if (error > 0.3)
				return good;
		}
		if (good > start && bad - good < 0.3 * (good - start))
			return good;
	}
}

/* Expands the cubics about a point near the buckets, so that large terms do not cancel there. */
static void add_piece(struct cubics *cubics, const struct trial *trial, double start, double low,
		      double high)
{
	double home = axis_position(&cubics->axis, cubics->axis.count / 2.0);
	double origin = (float)fmax(low, fmin(home, high));
	double t = (origin - trial->middle) / trial->half, per = 1 / trial->half;
	size_t width = cubics->width, words = 1 + 4 * width;
	uint32_t *piece;

	cubics->piece = array_grow(cubics->piece, cubics->pieces, words * sizeof(*piece));
	piece = cubics->piece + cubics->pieces * words;
	*APPEND(cubics->start, cubics->pieces) = (float)start;
	*piece++ = float_word(origin);
	for (size_t j = 0; j < width; j++) {
		double c1 = trial->c[1][j], c2 = trial->c[2][j], c3 = trial->c[3][j];
		double slope = ((3 * c3 * t + 2 * c2) * t + c1) * per;

		cubics->steepest = MAX(cubics->steepest, fabs(slope / cubics->operand.scale));
		piece[j] = float_word(((c3 * t + c2) * t + c1) * t + trial->c[0][j]);
		piece[width + j] = float_word(slope);
		piece[2 * width + j] = float_word((3 * c3 * t + c2) * per * per);
		piece[3 * width + j] = float_word(c3 * per * per * per);
	}
}

/* The asymptote beyond the outermost break @from, to the left or right as @side is -1 or 1. */
static void add_tail(struct fit *fit, double from, double side)
{
	struct cubics *cubics = fit->cubics;
	struct trial *line = &fit->trial[0];

	line->half = side * (fabs(from) + 1024 / fabs(cubics->operand.scale));
	line->middle = from + line->half;
	evaluate(cubics, line->middle, line->c[0]);
	evaluate(cubics, line->middle + line->half, line->c[1]);
	for (int j = 0; j < cubics->width; j++) {
		line->c[1][j] -= line->c[0][j];
		line->c[2][j] = 0;
		line->c[3][j] = 0;
	}
	if (side < 0)
		add_piece(cubics, line, -FLT_MAX, -FARTHEST, from);
	else
		add_piece(cubics, line, from, from, FARTHEST);
}

static void make_index(struct cubics *cubics)
{
	float edge = axis_edge(&cubics->axis, 0);
	size_t piece = 0;

	cubics->index = NEW(int, cubics->axis.count);
	for (int bucket = 0; bucket < cubics->axis.count; bucket++) {
		while (piece + 1 < cubics->pieces && cubics->start[piece + 1] <= edge)
			piece++;
		edge = axis_edge(&cubics->axis, bucket + 1);
		if (piece + 1 < cubics->pieces && cubics->start[piece + 1] < edge)
			cubics->index[bucket] = -1;
		else
			cubics->index[bucket] = (int)piece;
	}
}

void cubics_fit(struct cubics *cubics)
{
	struct fit *fit __autofree = xreallocarray(NULL, 1, sizeof(*fit));
	double start, length;

	fit->cubics = cubics;
	find_breaks(fit);
	start = fit->breaks[0];
	length = fit->breaks[1] - start;
	add_tail(fit, start, -1);
	while (start < fit->breaks[fit->count - 1] && cubics->pieces < HRPINN_MAX_PIECES) {
		double end = grow_piece(fit, start, &length);

		add_piece(cubics, &fit->trial[0], start, start, end);
		start = end;
	}
	add_tail(fit, start, 1);
	make_index(cubics);
}

void cubics_release(struct cubics *cubics)
{
	free(cubics->start);
	free(cubics->piece);
	free(cubics->index);
}
