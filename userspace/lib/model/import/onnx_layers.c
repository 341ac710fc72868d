// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ONNX operators that combine elements: products of matrices, norms and reductions. */
#include <math.h>
#include <string.h>

#include "model/import/onnx_call.h"

static const struct element one = { -1, 0, 1 };

/* Rows and columns of a matrix, and the distance from one of each to the next. */
struct matrix {
	const struct element *at;
	size_t rows, columns, by_row, by_column;
};

static struct matrix matrix_of(const struct element *at, size_t rows, size_t columns,
			       bool transposed)
{
	return transposed ? (struct matrix){ at, columns, rows, 1, columns } :
			    (struct matrix){ at, rows, columns, columns, 1 };
}

static int multiply(struct run *run, struct matrix a, struct matrix b, struct element *y)
{
	if (a.columns != b.rows)
		return fail(
			EINVAL,
			"its weights have the shape [%zu, %zu]; expected a matrix for %zu inputs",
			b.rows, b.columns, a.columns);
	if (run_spend(run, a.rows * a.columns * b.columns))
		return -EFBIG;
	for (size_t r = 0; r < a.rows; r++)
		for (size_t c = 0; c < b.columns; c++)
			*y++ = sketch_dot(&run->sketch, a.at + r * a.by_row, a.by_column,
					  b.at + c * b.by_column, b.by_row, a.columns);
	return 0;
}

/* The call's result becomes @scale * itself + @share * @shift, each spread over it. Either may be NULL. */
static int rescale(struct call *call, const struct array *scale, double share,
		   const struct array *shift)
{
	const struct array *given[] = { scale, shift };
	struct sketch *sketch = &call->run->sketch;
	struct array *y = call->out[0];

	for (int k = 0; k < 2; k++) {
		const struct array *by = given[k] ? array_broadcast(call->run, given[k], y->shape) :
						    NULL;

		if (given[k] && !by)
			return -EINVAL;
		for (size_t e = 0; by && e < y->count; e++)
			y->at[e] = k ? sketch_add(sketch, y->at[e], share, by->at[e]) :
				       sketch_multiply(sketch, y->at[e], by->at[e]);
	}
	return 0;
}

static int gemm(struct call *call)
{
	struct matrix of[2];
	struct array *y;

	for (int k = 0; k < 2; k++) {
		const struct shape *shape = &call->in[k]->shape;
		/* Old exporters leave it to Gemm to flatten its data. */
		bool flattens = !k && call->opset < 7 && shape->rank > 2;

		if (shape->rank != 2 && !flattens)
			return fail(EINVAL, "its input %d has the shape %s; expected a matrix", k,
				    shape_spell(shape).text);
		of[k] = matrix_of(call->in[k]->at, shape->size[0],
				  shape_span(shape, 1, shape->rank),
				  call_number(call, k ? "transB" : "transA", 0) != 0);
	}
	y = array_create(call->run, SHAPE(of[0].rows, of[1].columns));
	if (call_give(call, y) || multiply(call->run, of[0], of[1], y->at))
		return -EINVAL;
	for (size_t e = 0; e < y->count; e++)
		y->at[e] = element_affine(y->at[e], call->alpha, 0);
	return rescale(call, NULL, call->beta, call_input(call, 2));
}

/* As NumPy's: a vector counts as a row on the left and a column on the right. */
static int matmul(struct call *call)
{
	const struct array *spread[2];
	struct shape stack = {}, shape;
	size_t size[2][2], count;

	for (int k = 0; k < 2; k++) {
		shape = call->in[k]->shape;
		if (!shape.rank)
			return fail(EINVAL, "its input %d is a single number", k);
		size[k][0] = shape.rank > 1 ? shape.size[shape.rank - 2] : k ? shape.size[0] : 1;
		size[k][1] = shape.rank > 1 || !k ? shape.size[shape.rank - 1] : 1;
		shape.rank = MAX(shape.rank - 2, 0);
		if (shape_broadcast(&stack, &shape))
			return -EINVAL;
	}
	count = shape_count(&stack);
	for (int k = 0; k < 2; k++) {
		shape = stack;
		for (int d = call->in[k]->shape.rank == 1; d < 2; d++)
			shape.size[shape.rank++] = call->in[k]->shape.rank == 1 ? size[k][!k] :
										  size[k][d];
		spread[k] = count == 1 ? call->in[k] :
					 array_broadcast(call->run, call->in[k], shape);
		if (!spread[k])
			return -EINVAL;
	}
	shape = stack;
	for (int k = 0; k < 2; k++)
		if (call->in[k]->shape.rank > 1)
			shape.size[shape.rank++] = size[k][k];
	if (call_give(call, array_create(call->run, shape)))
		return -EINVAL;
	for (size_t n = 0; n < count; n++)
		if (multiply(call->run,
			     matrix_of(spread[0]->at + n * size[0][0] * size[0][1], size[0][0],
				       size[0][1], false),
			     matrix_of(spread[1]->at + n * size[1][0] * size[1][1], size[1][0],
				       size[1][1], false),
			     call->out[0]->at + n * size[0][0] * size[1][1]))
			return -EINVAL;
	return 0;
}

/* Whether attribute @name, if it is there, is all @value. */
static bool all_are(const struct call *call, const char *name, int64_t value)
{
	const Onnx__AttributeProto *found = call_attribute(call, name);

	for (size_t k = 0; found && k < found->n_ints; k++)
		if (found->ints[k] != value)
			return false;
	return true;
}

/* Input @index, which has a number for each channel, shaped to lie along axis 1 of @rank. */
static const struct array *by_channel(struct call *call, size_t index, int rank)
{
	struct shape shape = { MAX(rank - 1, 1), { call->in[index]->count, 1, 1, 1, 1, 1, 1, 1 } };

	return array_reshape(call->run, call->in[index], shape);
}

/* A kernel that covers the whole input has one place to be, and is a dense layer. */
static int conv(struct call *call)
{
	const struct shape *x = &call->in[0]->shape, *kernel = &call->in[1]->shape;
	size_t each = shape_span(x, 1, x->rank);
	bool unpadded = call_text_is(call, "auto_pad", "NOTSET", true) ||
			call_text_is(call, "auto_pad", "VALID", true) ||
			shape_span(x, 2, x->rank) == 1;
	const struct array *bias;
	struct shape shape = *x;

	if (x->rank < 3 || kernel->rank != x->rank ||
	    memcmp(x->size + 1, kernel->size + 1, (x->rank - 1) * sizeof(size_t)) || !unpadded ||
	    !all_are(call, "pads", 0) || !all_are(call, "dilations", 1) ||
	    call_number(call, "group", 1) != 1)
		return fail(
			EINVAL,
			"convolutional networks are not supported; a Conv is taken only if its kernel covers its whole input");
	for (int d = 1; d < shape.rank; d++)
		shape.size[d] = d == 1 ? kernel->size[0] : 1;
	if (call_give(call, array_create(call->run, shape)) ||
	    multiply(call->run, matrix_of(call->in[0]->at, x->size[0], each, false),
		     matrix_of(call->in[1]->at, kernel->size[0], each, true), call->out[0]->at))
		return -EINVAL;
	if (!call_input(call, 2))
		return 0;
	bias = by_channel(call, 2, shape.rank);
	return bias ? rescale(call, NULL, 1, bias) : -EINVAL;
}

static int give_copy(struct call *call)
{
	return call_give(call, array_reshape(call->run, call->in[0], call->in[0]->shape));
}

static double epsilon_of(const struct call *call)
{
	return call_number(call, "epsilon", (float)NET_USUAL_EPSILON);
}

static int batch_norm(struct call *call)
{
	struct sketch *sketch = &call->run->sketch;
	const struct array *channel[5];
	struct array *inverse;

	if (call->outputs > 1 || call_number(call, "training_mode", 0) != 0 ||
	    call_number(call, "spatial", 1) != 1 ||
	    (call->opset < 7 && call_number(call, "is_test", 0) == 0))
		return fail(
			EINVAL,
			"it takes its statistics from the batch; export the network after eval()");
	for (size_t k = 1; k < 5; k++) {
		channel[k] = by_channel(call, k, call->in[0]->shape.rank);
		if (!channel[k])
			return -EINVAL;
	}
	inverse = array_reshape(call->run, channel[4], channel[4]->shape);
	for (size_t c = 0; inverse && c < inverse->count; c++) {
		struct element *at = &inverse->at[c];

		*at = sketch_activate(sketch, element_affine(*at, 1, epsilon_of(call)), ACT_SQRT,
				      0);
		*at = sketch_activate(sketch, *at, ACT_RECIPROCAL, 0);
	}
	if (!inverse || give_copy(call))
		return -EINVAL;
	return rescale(call, NULL, -1, channel[3])     ?:
		       rescale(call, inverse, 0, NULL) ?:
							 rescale(call, channel[1], 1, channel[2]);
}

/* Gives the input, normalised over its axes from @axis on. */
static int normalize(struct call *call, int axis)
{
	const struct shape *shape = &call->in[0]->shape;
	size_t each;

	if (axis < 0 || give_copy(call) || run_spend(call->run, 4 * call->in[0]->count))
		return -EINVAL;
	each = shape_span(shape, axis, shape->rank);
	for (size_t first = 0; first < call->out[0]->count; first += each)
		sketch_normalize(&call->run->sketch, call->out[0]->at + first, each,
				 epsilon_of(call));
	return 0;
}

static int layer_norm(struct call *call)
{
	return normalize(call, onnx_axis(call_number(call, "axis", -1), call->in[0]->shape.rank)) ?:
		       rescale(call, call->in[1], 1, call_input(call, 2));
}

/* PyTorch exports a GroupNorm as this. */
static int instance_norm(struct call *call)
{
	int rank = call->in[0]->shape.rank;
	const struct array *gain = by_channel(call, 1, rank), *shift = by_channel(call, 2, rank);

	if (!gain || !shift)
		return -EINVAL;
	return normalize(call, onnx_axis(2, rank)) ?: rescale(call, gain, 1, shift);
}

static struct element sum_of(struct sketch *sketch, struct element *x, size_t count)
{
	return sketch_dot(sketch, x, 1, &one, 0, count);
}

static struct element mean_of(struct sketch *sketch, struct element *x, size_t count)
{
	return element_affine(sum_of(sketch, x, count), 1 / (double)count, 0);
}

static struct element greatest_of(struct sketch *sketch, struct element *x, size_t count)
{
	return sketch_extreme(sketch, x, count, 1);
}

static struct element least_of(struct sketch *sketch, struct element *x, size_t count)
{
	return sketch_extreme(sketch, x, count, -1);
}

static struct element product_of(struct sketch *sketch, struct element *x, size_t count)
{
	struct element y = one;

	for (size_t k = 0; k < count; k++)
		y = sketch_multiply(sketch, y, x[k]);
	return y;
}

static struct element length_of(struct sketch *sketch, struct element *x, size_t count)
{
	return sketch_activate(sketch, sketch_dot(sketch, x, 1, x, 1, count), ACT_SQRT, 0);
}

/* Sets @power to exp(x - the greatest x), which cannot overflow, and gives that greatest. */
static struct element exponentials(struct sketch *sketch, const struct element *x, size_t count,
				   struct element *power)
{
	struct element top = sketch_extreme(sketch, x, count, 1);

	for (size_t k = 0; k < count; k++)
		power[k] = sketch_activate(sketch, sketch_add(sketch, x[k], -1, top), ACT_EXP, 0);
	return top;
}

static struct element log_sum_exp_of(struct sketch *sketch, struct element *x, size_t count)
{
	struct element top = exponentials(sketch, x, count, x);

	return sketch_add(sketch, top, 1,
			  sketch_activate(sketch, sum_of(sketch, x, count), ACT_LOG, 0));
}

/* The first greatest comes after as many elements as there are running maxima below it. */
static struct element first_greatest_of(struct sketch *sketch, struct element *x, size_t count)
{
	struct element *below __autofree = NEW(struct element, count + 1);

	for (size_t k = 0; k < count; k++)
		x[k] = sketch_activate(sketch, x[k], ACT_NONE, 0);
	for (size_t k = 0; k < count; k++)
		below[k] = sketch_extreme(sketch, x, k + 1, 1);
	for (size_t k = 0; k + 1 < count; k++)
		below[k] = element_affine(
			sketch_activate(sketch, sketch_add(sketch, below[k], -1, below[count - 1]),
					ACT_STEP, 0),
			-1, 1);
	return sum_of(sketch, below, count - 1);
}

/* Combines the elements along the axes of @mask. @combine may overwrite them. */
static int reduce_over(struct call *call, int mask,
		       struct element (*combine)(struct sketch *sketch, struct element *x,
						 size_t count))
{
	const struct array *x = call->in[0];
	int64_t old[TENSOR_MAX_RANK], stride[TENSOR_MAX_RANK];
	struct shape moved = {}, shape = {};
	struct array *lanes, *y;
	size_t each = 1;

	shape_strides(&x->shape, old);
	for (int reduced = 0; reduced < 2; reduced++) {
		for (int d = 0; d < x->shape.rank; d++) {
			if ((mask >> d & 1) != reduced)
				continue;
			stride[moved.rank] = old[d];
			moved.size[moved.rank++] = x->shape.size[d];
			each *= reduced ? x->shape.size[d] : 1;
		}
	}
	for (int d = 0; d < x->shape.rank; d++)
		if (!(mask >> d & 1) || call_number(call, "keepdims", 1) != 0)
			shape.size[shape.rank++] = mask >> d & 1 ? 1 : x->shape.size[d];
	if (!each)
		return fail(EINVAL, "it reduces an axis of no elements");
	lanes = array_view(call->run, x, moved, 0, stride);
	y = lanes ? array_create(call->run, shape) : NULL;
	if (!y || call_give(call, y) ||
	    run_spend(call->run, x->count * (combine == first_greatest_of ? each : 4)))
		return -EINVAL;
	y->whole = x->whole || combine == first_greatest_of;
	for (size_t e = 0; e < y->count; e++)
		y->at[e] = combine(&call->run->sketch, lanes->at + e * each, each);
	return 0;
}

static int reduce(struct call *call)
{
	static const struct {
		const char *name;
		struct element (*combine)(struct sketch *sketch, struct element *x, size_t count);
		bool exact; /* on integers */
	} kinds[] = { { "ReduceSum", sum_of, true },
		      { "ReduceMax", greatest_of, true },
		      { "ReduceMin", least_of, true },
		      { "ReduceProd", product_of, true },
		      { "ReduceMean", mean_of, false },
		      { "ReduceL2", length_of, false },
		      { "ReduceLogSumExp", log_sum_exp_of, false } };
	struct integers axes;
	int mask = call_integers(call, "axes", 1, &axes) ?:
							   onnx_axes(&axes, call->in[0]->shape.rank);
	size_t k = 0;

	while (k + 1 < ARRAY_SIZE(kinds) && strcmp(kinds[k].name, call->op->name) != 0)
		k++;
	if (mask < 0)
		return mask;
	if (call->in[0]->whole && !kinds[k].exact)
		return fail(EINVAL, "it works on integers; expected float or double");
	if (!mask && call_number(call, "noop_with_empty_axes", 0) == 0)
		mask = (1 << TENSOR_MAX_RANK) - 1;
	return reduce_over(call, mask, kinds[k].combine);
}

static int arg_max(struct call *call)
{
	int axis = onnx_axis(call_number(call, "axis", 0), call->in[0]->shape.rank);

	if (call_number(call, "select_last_index", 0) != 0)
		return fail(EINVAL, "select_last_index is not supported");
	return axis < 0 ? axis : reduce_over(call, 1 << axis, first_greatest_of);
}

/* Alpha is 1 for the logarithm. Before version 13, all axes from the given one on count as one. */
static int softmax(struct call *call)
{
	const struct shape *shape = &call->in[0]->shape;
	int axis = onnx_axis(call_number(call, "axis", call->opset < 13 ? 1 : -1), shape->rank);
	struct sketch *sketch = &call->run->sketch;
	struct element *x __autofree = NULL, *power;
	size_t length, inner;

	if (axis < 0 || give_copy(call) || run_spend(call->run, 8 * call->in[0]->count))
		return -EINVAL;
	length = shape_span(shape, axis, call->opset < 13 ? shape->rank : axis + 1);
	inner = call->opset < 13 ? 1 : shape_span(shape, axis + 1, shape->rank);
	x = NEW(struct element, 2 * length + 1);
	power = x + length;
	for (size_t lane = 0; length && lane < call->in[0]->count / length; lane++) {
		struct element *y = call->out[0]->at + lane / inner * length * inner + lane % inner;
		struct element top, total;

		for (size_t k = 0; k < length; k++)
			x[k] = y[k * inner];
		top = exponentials(sketch, x, length, power);
		total = sketch_activate(sketch, sum_of(sketch, power, length),
					call->alpha != 0 ? ACT_LOG : ACT_RECIPROCAL, 0);
		for (size_t k = 0; k < length; k++)
			y[k * inner] = call->alpha == 0 ?
					       sketch_multiply(sketch, power[k], total) :
					       sketch_add(sketch, sketch_add(sketch, x[k], -1, top),
							  -1, total);
	}
	return 0;
}

/* The floats of attribute @name; one that is @otherwise if there are none. */
static struct array *listed(struct call *call, const char *name, double otherwise)
{
	const Onnx__AttributeProto *found = call_attribute(call, name);
	size_t count = found ? found->n_floats : 0;
	struct array *list = array_create(call->run, SHAPE(MAX(count, 1)));

	for (size_t k = 0; list && k < list->count; k++)
		list->at[k] = element_constant(count ? found->floats[k] : otherwise);
	return list;
}

static int scaler(struct call *call)
{
	const struct array *offset = listed(call, "offset", 0), *scale = listed(call, "scale", 1);

	if (!offset || !scale || give_copy(call))
		return -EINVAL;
	call->out[0]->whole = false;
	return rescale(call, NULL, -1, offset) ?: rescale(call, scale, 0, NULL);
}

static int linear_regressor(struct call *call)
{
	const struct array *weight = listed(call, "coefficients", 0),
			   *bias = listed(call, "intercepts", 0);
	const struct shape *x = &call->in[0]->shape;
	double targets = call_number(call, "targets", 1);

	if (!weight || !bias)
		return -EINVAL;
	if (!call_text_is(call, "post_transform", "NONE", true))
		return fail(EINVAL, "a post_transform is not supported");
	if (x->rank != 2 || !(targets >= 1) || targets != floor(targets) ||
	    targets * (double)x->size[1] != (double)weight->count)
		return fail(EINVAL,
			    "it has %zu coefficients for %g targets and an input of shape %s",
			    weight->count, targets, shape_spell(x).text);
	return call_give(call, array_create(call->run, SHAPE(x->size[0], (size_t)targets))) ?:
		       multiply(call->run, matrix_of(call->in[0]->at, x->size[0], x->size[1], false),
				matrix_of(weight->at, (size_t)targets, x->size[1], true), call->out[0]->at) ?:
		       rescale(call, NULL, 1, bias);
}

#define REDUCTION(title) OPERATOR(title, 1, " axes keepdims noop_with_empty_axes ", reduce)

const struct onnx_operator onnx_layer_operators[] = {
	OPERATOR("ArgMax", 1, " axis keepdims select_last_index ", arg_max),
	OPERATOR("BatchNormalization", 5, " epsilon momentum training_mode spatial is_test ",
		 batch_norm),
	OPERATOR("Conv", 2, " auto_pad dilations group kernel_shape pads strides ", conv),
	{ "Gemm", 2, " alpha beta transA transB broadcast ", gemm, .alpha = 1, .beta = 1 },
	OPERATOR("InstanceNormalization", 3, " epsilon ", instance_norm),
	OPERATOR("LayerNormalization", 2, " axis epsilon stash_type ", layer_norm),
	{ "LogSoftmax", 1, " axis ", softmax, .alpha = 1 },
	OPERATOR("MatMul", 2, "", matmul),
	REDUCTION("ReduceL2"),
	REDUCTION("ReduceLogSumExp"),
	REDUCTION("ReduceMax"),
	REDUCTION("ReduceMean"),
	REDUCTION("ReduceMin"),
	REDUCTION("ReduceProd"),
	REDUCTION("ReduceSum"),
	OPERATOR("Softmax", 1, " axis ", softmax),
	{}
};

const struct onnx_operator onnx_ml_operators[] = {
	OPERATOR("LinearRegressor", 1, " coefficients intercepts post_transform targets ",
		 linear_regressor),
	OPERATOR("Scaler", 1, " offset scale ", scaler),
	{}
};
