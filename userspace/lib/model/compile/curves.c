// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lowers functions of one variable to the pieces, map, uniform and clamp ops. */
#include <float.h>
#include <math.h>

#include "model/compile/cubics.h"
#include "model/compile/uniform.h"

#define FEWEST_BUCKETS 128
#define MOST_BUCKETS 2048
#define MOST_SEARCHES 0.01 /* of the buckets; beyond that, more buckets are tried */
#define MARGIN 0.12 /* of the sampled range, on either side */

/* Buckets over what the register of @operand holds in the samples of @count values. */
static struct axis sampled_axis(const struct lowering *lowering, const int *x, int count,
				const struct operand *operand, int buckets)
{
	double low = 1e30, high = -1e30;

	for (int i = 0; i < count; i++) {
		for (int s = 0; s < SAMPLES; s++) {
			double held = (lowering->value[x[i]].sample[s] - operand->offset) /
				      operand->scale;

			if (fabs(held) < 1e30) {
				low = MIN(low, held);
				high = MAX(high, held);
			}
		}
	}
	if (low > high)
		return axis_over(-1, 1, buckets);
	if (high - low < 1e-2 / fabs(operand->scale)) {
		low -= 1e-2 / fabs(operand->scale);
		high += 1e-2 / fabs(operand->scale);
	}
	return axis_over(low - MARGIN * (high - low), high + MARGIN * (high - low), buckets);
}

/* The buckets that hold several pieces, or their worth in samples if those crowd into them. */
static size_t count_searches(const struct cubics *cubics, const double *sample)
{
	size_t buckets = 0, samples = 0;

	for (int b = 0; b < cubics->axis.count; b++)
		buckets += cubics->index[b] < 0;
	for (int s = 0; s < SAMPLES; s++) {
		double held = (sample[s] - cubics->operand.offset) / cubics->operand.scale;
		double b = axis_bucket(&cubics->axis, (float)held);

		samples += b >= 0 && b < cubics->axis.count && cubics->index[(int)b] < 0;
	}
	return MAX(buckets, samples * cubics->axis.count / SAMPLES);
}

static size_t curve_size(const struct cubics *cubics)
{
	return sizeof(struct hrpinn_curve) + cubics->axis.count * sizeof(uint32_t) +
	       cubics->pieces * (sizeof(float) + piece_size(cubics->width));
}

static void *pack(const struct cubics *cubics, size_t count, size_t size)
{
	struct hrpinn_curve *curve = xcalloc(1, size);
	uint32_t *index = (uint32_t *)(curve + count);
	char *data = (char *)curve, *end = (char *)(index + count * cubics->axis.count);

	for (; count--; cubics++, curve++) {
		size_t stride = piece_size(cubics->width);

		curve->scale = float_word(cubics->axis.scale);
		curve->offset = float_word(cubics->axis.offset);
		curve->pieces = cubics->pieces;
		curve->starts = end - data;
		end = mempcpy(end, cubics->start, cubics->pieces * sizeof(float));
		for (int b = 0; b < cubics->axis.count; b++)
			*index++ = cubics->index[b] < 0 ? HRPINN_SEARCH :
							  end - data + cubics->index[b] * stride;
		end = mempcpy(end, cubics->piece, cubics->pieces * stride);
	}
	return data;
}

static void amplify(struct lowering *lowering, double steepest)
{
	lowering->gain = lowering->gain == 0 ?
				 1 :
				 lowering->gain * steepest * fmax(lowering->weights_gain, 1);
	lowering->weights_gain = 1;
}

/* Gives @node its data, unless too many buckets need a search and there could be more of them. */
static void tabulate(struct lowering *lowering, struct node *node, const int *x,
		     const struct operand *operand, const struct curves *curves)
{
	size_t count = op_curves(&node->op), size = HRPINN_LANES * sizeof(float), done;
	size_t room = HRPINN_MAX_PROGRAM_SIZE - lowering->code.bytes, searches = 0;
	size_t most = node->op.count < MOST_BUCKETS ?
			      (size_t)(MOST_SEARCHES * (double)count * node->op.count) :
			      SIZE_MAX;
	struct cubics *cubics __autofree = NEW(struct cubics, count);
	double steepest = 1;

	for (done = 0; done < count && searches <= most && size <= room; done++) {
		struct cubics *one = &cubics[done];

		one->curves = curves;
		one->input = (int)done;
		one->width = (int)op_curve_width(&node->op);
		one->operand = operand[done];
		one->tolerance = lowering->tolerance;
		one->axis = sampled_axis(lowering, x + done, node->op.inputs / (int)count,
					 &one->operand, (int)node->op.count);
		cubics_fit(one);
		searches += count_searches(one, lowering->value[x[done]].sample);
		steepest = fmax(steepest, one->steepest);
		size += curve_size(one);
	}
	if (size > room) {
		lowering->code.bytes += size;
	} else if (searches <= most) {
		node->data = pack(cubics, count, size);
		node->op.size = size;
		amplify(lowering, steepest);
	}
	while (done--)
		cubics_release(&cubics[done]);
}

/* Gives the first result of @node, which reads from register @first on. */
static int add_vector(struct lowering *lowering, struct node *node, int first)
{
	node->src[0] = first;
	node->dst = code_block(&lowering->code, (int)op_extent(&node->op));
	code_add(&lowering->code, node);
	return node->dst;
}

static int emit_curves(struct lowering *lowering, struct node *node, const int *x,
		       const struct operand *operand, const struct curves *curves)
{
	for (int i = 0; i < (int)op_curves(&node->op); i++) {
		double point[CURVES_MAX_BREAKS];

		curves->breaks(curves->context, i, point);
		if (isnan(*point))
			lowering->code.bytes = HRPINN_MAX_PROGRAM_SIZE + 1;
		else if (!lowering->rough)
			lowering->rough =
				curves_are_rough(curves, i, (int)op_curve_width(&node->op));
	}
	if (node->op.code == HRPINN_OP_MAP) {
		double steepest = uniform_fit(curves, lowering->tolerance, node);

		if (steepest > 0)
			amplify(lowering, steepest);
	}
	if (!node->data)
		node->op.count = FEWEST_BUCKETS / 4;
	while (!node->data && !code_is_oversized(&lowering->code)) {
		node->op.count *= 4;
		tabulate(lowering, node, x, operand, curves);
	}
	return add_vector(lowering, node, operand[0].reg);
}

static void evaluate_sample(const struct lowering *lowering, const struct curves *curves, int i,
			    int x, int s, double *y)
{
	double at = lowering->value[x].sample[s];

	curves->evaluate(curves->context, i, isfinite(at) ? at : 0, y);
}

void lower_edges(struct lowering *lowering, const int *x, int in, const struct curves *curves,
		 int *y, int out)
{
	struct node node = { .op = { .code = HRPINN_OP_PIECES, .inputs = in, .outputs = out } };
	double *sample __autofree = NEW(double, (size_t)out *SAMPLES);
	struct operand operand[HRPINN_MAX_WIDTH];
	double edge[HRPINN_MAX_WIDTH];
	int first;

	lower_operands(lowering, x, in, operand);
	first = emit_curves(lowering, &node, x, operand, curves);
	for (int i = 0; i < in; i++) {
		for (int s = 0; s < SAMPLES; s++) {
			evaluate_sample(lowering, curves, i, x[i], s, edge);
			for (int j = 0; j < out; j++)
				sample[j * SAMPLES + s] += edge[j];
		}
	}
	for (int j = 0; j < out; j++)
		y[j] = value_of_register(lowering, first + j, sample + (size_t)j * SAMPLES);
}

void lower_map(struct lowering *lowering, const int *x, int count, const struct curves *curve,
	       int *y)
{
	struct node node = { .op = { .code = HRPINN_OP_MAP, .inputs = count, .outputs = count } };
	const struct operand operand = { lower_vector(lowering, x, count), 1, 0 };
	int first = emit_curves(lowering, &node, x, &operand, curve);

	for (int k = 0; k < count; k++) {
		double sample[SAMPLES];

		for (int s = 0; s < SAMPLES; s++)
			evaluate_sample(lowering, curve, 0, x[k], s, &sample[s]);
		y[k] = value_of_register(lowering, first + k, sample);
	}
}

void lower_positive(struct lowering *lowering, const int *x, int count, int *y)
{
	struct node node = { .op = { .inputs = count, .outputs = count } };
	int first;

	uniform_positive(&node);
	first = add_vector(lowering, &node, lower_vector(lowering, x, count));
	for (int k = 0; k < count; k++) {
		double sample[SAMPLES];

		for (int s = 0; lowering->sampled && s < SAMPLES; s++)
			sample[s] = lowering->value[x[k]].sample[s] > 0;
		y[k] = value_of_register(lowering, first + k, sample);
	}
}

void lower_clamp(struct lowering *lowering, const int *x, int count, const struct hold *hold,
		 int *y)
{
	struct node node = { .op = { .code = HRPINN_OP_CLAMP, .inputs = count, .outputs = count } };
	uint32_t *limit = NEW(uint32_t, 2 * (size_t)count);
	int first;

	node.data = limit;
	node.op.size = 2 * sizeof(*limit) * count;
	for (int k = 0; k < count; k++) {
		*limit++ = float_word(fmin(fmax(hold[k].low, -FLT_MAX), FLT_MAX));
		*limit++ = float_word(fmin(fmax(hold[k].high, -FLT_MAX), FLT_MAX));
	}
	first = add_vector(lowering, &node, lower_vector(lowering, x, count));
	for (int k = 0; k < count; k++) {
		double sample[SAMPLES];

		for (int s = 0; lowering->sampled && s < SAMPLES; s++)
			sample[s] = hold_value(hold[k], lowering->value[x[k]].sample[s]);
		y[k] = value_of_register(lowering, first + k, sample);
	}
}
