// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lowers dense layers. */
#include "model/compile/value.h"

#define MOST_DOTS 2 /* outputs that are quicker as dot products of their own */
#define SPARSE_SHARE 0.3 /* of the inputs that must be zero for skipping them to pay */

static void ramp(const void *slope, int i, double x, double *y)
{
	(void)i;
	*y = x > 0 ? x : x * *(const double *)slope;
}

static int ramp_breaks(const void *slope, int i, double *points)
{
	(void)slope;
	(void)i;
	points[0] = 0;
	return 1;
}

static bool is_sparse(const struct lowering *lowering, const int *x, int in)
{
	int zeros = 0;

	for (int i = 0; i < in; i++)
		for (int s = 0; s < SAMPLES; s++)
			zeros += lowering->value[x[i]].sample[s] == 0;
	return zeros >= SPARSE_SHARE * in * SAMPLES;
}

/* Stores one output's weights @stride apart, with the inputs' scaling, and gives its bias. */
static uint32_t fold(const struct operand *operand, int in, const double *weight, double bias,
		     uint32_t *to, size_t stride)
{
	for (int i = 0; i < in; i++) {
		to[i * stride] = float_word(weight[i] * operand[i].scale);
		bias += weight[i] * operand[i].offset;
	}
	return float_word(bias);
}

static int follow(struct lowering *lowering, const int *x, int in, const double *weight,
		  double bias, bool relu, int reg)
{
	double sample[SAMPLES];

	for (int s = 0; s < SAMPLES; s++)
		sample[s] = bias;
	for (int i = 0; i < in; i++)
		for (int s = 0; s < SAMPLES; s++)
			sample[s] += weight[i] * lowering->value[x[i]].sample[s];
	for (int s = 0; relu && s < SAMPLES; s++)
		sample[s] = MAX(sample[s], 0);
	return value_of_register(lowering, reg, sample);
}

static int emit_layer(struct lowering *lowering, const int *x, int in, const double *weight,
		      const double *bias, bool relu, int out)
{
	struct node node = { .op = { .code = HRPINN_OP_DENSE, .inputs = in, .outputs = out } };
	struct operand operand[HRPINN_MAX_WIDTH];
	uint32_t *data;

	node.src[0] = lower_operands(lowering, x, in, operand);
	if (!relu && out <= MOST_DOTS) {
		node.op.code = HRPINN_OP_DOT;
		node.op.size = sizeof(*data) * in * out;
		data = xcalloc(1, node.op.size);
		for (size_t j = 0; j < (size_t)out; j++)
			node.op.value[j] =
				fold(operand, in, weight + j * in, bias[j], data + j * in, 1);
		node.data = data;
		node.dst = code_block(&lowering->code, out);
		code_add(&lowering->code, &node);
		return node.dst;
	}

	node.op.size = ((1 + in) * out + HRPINN_LANES) * sizeof(*data);
	data = xcalloc(1, node.op.size);
	for (size_t j = 0; j < (size_t)out; j++)
		data[j] = fold(operand, in, weight + j * in, bias[j], data + out + j, out);
	if (relu)
		node.op.flags = HRPINN_OP_RELU |
				(is_sparse(lowering, x, in) ? HRPINN_OP_SPARSE : 0);
	node.data = data;
	node.dst = code_block(&lowering->code, (int)op_extent(&node.op));
	code_add(&lowering->code, &node);
	return node.dst;
}

/* The most that one output magnifies errors of its inputs that are unrelated. */
static double longest_row(const double *weight, int in, int out)
{
	double longest = 0;

	for (int j = 0; j < out; j++) {
		double squares = 0;

		for (int i = 0; i < in; i++, weight++)
			squares += *weight * *weight;
		longest = fmax(longest, squares);
	}
	return sqrt(longest);
}

void lower_dense(struct lowering *lowering, const int *x, int in, const double *weight,
		 const double *bias, double slope, int *y, int out)
{
	static const double no_bias[HRPINN_MAX_WIDTH];
	const struct curves leaky = { ramp, ramp_breaks, &slope, NULL };
	int first;

	bias = bias ? bias : no_bias;
	first = emit_layer(lowering, x, in, weight, bias, slope == 0, out);
	for (int j = 0; j < out; j++)
		y[j] = follow(lowering, x, in, weight + (size_t)j * in, bias[j], slope == 0,
			      first + j);
	lowering->weights_gain *= longest_row(weight, in, out);
	if (slope != 0 && slope != 1)
		lower_map(lowering, y, out, &leaky, y);
	lowering->rough |= slope != 1;
}

void lower_products(struct lowering *lowering, const int *a, const int *b, int count, int *y)
{
	int first = code_block(&lowering->code, count);

	for (int k = 0; k < count; k++) {
		struct node node = { .op = { .code = HRPINN_OP_MUL, .inputs = 2, .outputs = 1 },
				     .dst = first + k };
		const int factor[] = { a[k], b[k] };
		double sample[SAMPLES];

		if (!lowering->value[a[k]].terms || !lowering->value[b[k]].terms) {
			y[k] = lower_operator(lowering, EXPR_MUL, a[k], b[k]);
			continue;
		}
		for (size_t f = 0; f < 2; f++) {
			struct operand operand = lower_operand(lowering, factor[f]);

			node.src[f] = operand.reg;
			node.op.value[2 * f] = float_word(operand.scale);
			node.op.value[2 * f + 1] = float_word(operand.offset);
		}
		for (int s = 0; s < SAMPLES; s++)
			sample[s] = lowering->value[a[k]].sample[s] *
				    lowering->value[b[k]].sample[s];
		code_add(&lowering->code, &node);
		y[k] = value_of_register(lowering, node.dst, sample);
	}
}
