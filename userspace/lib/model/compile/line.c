// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/line.h"
#include "model/compile/steepness.h"

#define MOST_FEATURES 1 /* between two breaks, as in any layer's own curves */
#define MOST_HALVINGS 20
#define PAST_KINK 1e-9 /* of the hold's width */

static double own_input(const struct subject *subject, double x)
{
	return (x - subject->offset[0]) / subject->scale[0];
}

static bool add_break(struct line_curves *line, double x)
{
	if (line->points == CURVES_MAX_BREAKS)
		return false;
	line->point[line->points++] = own_input(line->subject, x);
	return true;
}

/* Adds breaks after @low, and up to @high, until no feature can hide between two. */
static bool halve(struct line_curves *line, struct steepness *steepness, double low, double high,
		  int halvings)
{
	if (steepness_in(steepness, &(struct span){ low, high, high - low }) <= MOST_FEATURES)
		return add_break(line, high);
	return halvings && halve(line, steepness, low, (low + high) / 2, halvings - 1) &&
	       halve(line, steepness, (low + high) / 2, high, halvings - 1);
}

/* How far beyond @x the first sum of a chain of ramps changes its sign; NaN for any other net. */
static double next_kink(const struct subject *subject, double x)
{
	double value[2][NET_MAX_WIDTH] = { { own_input(subject, x) } };
	double slope[2][NET_MAX_WIDTH] = { { 1 / subject->scale[0] } };
	const struct net *net = subject->net;
	double distance = INFINITY;

	for (int l = 0; l < net->layers; l++) {
		const struct layer *layer = &net->layer[l];

		if (!net->chain || !layer_is_linear(layer) || layer->activation > ACT_LEAKY_RELU)
			return NAN;
		for (int j = 0; j < layer->out; j++) {
			double sum = layer->has_bias ? net->weight[layer->bias + j] : 0, rate = 0,
			       gain;

			for (int i = 0; i < layer->in; i++) {
				sum += net->weight[layer_weight(layer, i, 0, j)] * value[l % 2][i];
				rate += net->weight[layer_weight(layer, i, 0, j)] * slope[l % 2][i];
			}
			if (layer->activation && sum * rate < 0)
				distance = fmin(distance, -sum / rate);
			gain = !layer->activation || (sum ?: rate) > 0 ? 1 : layer->slope;
			value[1 - l % 2][j] = gain * sum;
			slope[1 - l % 2][j] = gain * rate;
		}
	}
	return distance;
}

static bool follow_ramps(struct line_curves *line, double low, double high)
{
	double x = low + next_kink(line->subject, low);

	while (x < high && add_break(line, x)) {
		x += PAST_KINK * (high - low);
		x += next_kink(line->subject, x);
	}
	return x >= high && add_break(line, high);
}

static void evaluate(const void *context, int i, double x, double *y)
{
	const struct line_curves *line = context;
	double first = line->point[0], last = line->point[line->points - 1];

	(void)i;
	x = hold_value((struct hold){ fmin(first, last), fmax(first, last) }, x);
	net_forward(line->subject->net, &x, y, line->tape);
}

static int list_breaks(const void *context, int i, double *points)
{
	const struct line_curves *line = context;

	(void)i;
	memcpy(points, line->point, line->points * sizeof(*points));
	return line->points;
}

bool line_outline(struct line_curves *line, const struct subject *subject, bool rough)
{
	double low = subject->middle[0] - subject->half[0],
	       high = subject->middle[0] + subject->half[0];
	struct steepness *steepness;
	bool found;

	*line = (struct line_curves){
		{ .evaluate = evaluate, .breaks = list_breaks, .context = line },
		subject,
		.tape = NEW(double, net_tape_size(subject->net)),
	};
	add_break(line, low);
	if (rough)
		return follow_ramps(line, low, high);
	steepness = steepness_create(subject);
	found = halve(line, steepness, low, high, MOST_HALVINGS);
	steepness_free(steepness);
	return found;
}
