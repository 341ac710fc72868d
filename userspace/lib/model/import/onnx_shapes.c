// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ONNX operators that make constants, or move elements without changing them. */
#include <math.h>
#include <string.h>

#include "model/import/onnx_call.h"

static int check_rank(int rank)
{
	if (rank > TENSOR_MAX_RANK)
		return fail(EINVAL, "its result has %d axes; expected at most %d", rank,
			    TENSOR_MAX_RANK);
	return 0;
}

static int give_reshaped(struct call *call, struct shape shape)
{
	return call_give(call, array_reshape(call->run, call->in[0], shape));
}

static int identity(struct call *call)
{
	return give_reshaped(call, call->in[0]->shape);
}

static int dropout(struct call *call)
{
	const struct array *training = call_input(call, 2);

	if (training &&
	    !(training->count && array_is_constant(training) && training->at->offset == 0))
		return fail(EINVAL, "it is in training mode; export the network after eval()");
	return identity(call);
}

static int convert(struct call *call, bool whole, bool boolean)
{
	const struct array *x = call->in[0];
	struct array *y;

	if ((boolean || (whole && !x->whole)) && !array_is_constant(x))
		return fail(EINVAL, "it rounds to integers what depends on the network's inputs");
	if (identity(call))
		return -EINVAL;
	y = call->out[0];
	y->whole = whole;
	for (size_t k = 0; whole && k < y->count; k++)
		if (element_is_constant(y->at[k]))
			y->at[k].offset = boolean ? y->at[k].offset != 0 : trunc(y->at[k].offset);
	return 0;
}

static int cast(struct call *call)
{
	double to = call_number(call, "to", 0);
	bool boolean = to == ONNX__TENSOR_PROTO__DATA_TYPE__BOOL;
	bool whole = boolean || to == ONNX__TENSOR_PROTO__DATA_TYPE__INT32 ||
		     to == ONNX__TENSOR_PROTO__DATA_TYPE__INT64;

	if (!whole && to != ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT &&
	    to != ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE)
		return fail(EINVAL, "it casts to ONNX data type %g; expected float or double", to);
	return convert(call, whole, boolean);
}

static int cast_like(struct call *call)
{
	if ((call->in[1]->whole && !call->in[0]->whole) ||
	    (call->in[1]->half && !call->in[0]->half))
		return fail(EINVAL, "it casts to integers or to 16 bits; expected float or double");
	return convert(call, call->in[1]->whole, false);
}

static int flatten(struct call *call)
{
	const struct shape *shape = &call->in[0]->shape;
	double given = call_number(call, "axis", 1);
	int axis = given == shape->rank ? shape->rank : onnx_axis(given, shape->rank);

	if (axis < 0)
		return axis;
	return give_reshaped(call, SHAPE(shape_span(shape, 0, axis),
					 shape_span(shape, axis, shape->rank)));
}

static int reshape(struct call *call)
{
	const struct array *x = call->in[0];
	struct integers sizes;
	struct shape shape;
	int open = -1;

	if (call_integers(call, "shape", 1, &sizes) || check_rank(sizes.count))
		return -EINVAL;
	shape.rank = sizes.count;
	for (int d = 0; d < shape.rank; d++) {
		bool copies = !sizes.at[d] && call_number(call, "allowzero", 0) == 0;

		if (sizes.at[d] < (open < 0 ? -1 : 0) || (copies && d >= x->shape.rank))
			return fail(EINVAL, "size %d of its shape is %jd", d,
				    (intmax_t)sizes.at[d]);
		open = sizes.at[d] < 0 ? d : open;
		shape.size[d] = copies		? x->shape.size[d] :
				sizes.at[d] < 0 ? 1 :
						  (size_t)sizes.at[d];
	}
	if (open >= 0 && shape_count(&shape))
		shape.size[open] = x->count / shape_count(&shape);
	return give_reshaped(call, shape);
}

static int squeeze(struct call *call)
{
	const struct shape *old = &call->in[0]->shape;
	struct shape shape = {};
	struct integers axes;
	int mask = call_integers(call, "axes", 1, &axes) ?: onnx_axes(&axes, old->rank);

	if (mask < 0)
		return mask;
	for (int d = 0; d < old->rank; d++)
		if (axes.count ? !(mask >> d & 1) : old->size[d] != 1)
			shape.size[shape.rank++] = old->size[d];
	return give_reshaped(call, shape);
}

static int unsqueeze(struct call *call)
{
	const struct shape *old = &call->in[0]->shape;
	struct integers axes;
	struct shape shape;
	int mask = call_integers(call, "axes", 1, &axes)      ?:
			   check_rank(old->rank + axes.count) ?:
			   onnx_axes(&axes, old->rank + axes.count);

	if (mask < 0)
		return mask;
	shape.rank = old->rank + axes.count;
	for (int d = 0, from = 0; d < shape.rank; d++)
		shape.size[d] = mask >> d & 1 ? 1 : old->size[from++];
	return give_reshaped(call, shape);
}

static int transpose(struct call *call)
{
	const struct array *x = call->in[0];
	int64_t old[TENSOR_MAX_RANK], stride[TENSOR_MAX_RANK];
	struct shape shape = x->shape;
	struct integers order;

	if (call_integers(call, "perm", SIZE_MAX, &order) || onnx_axes(&order, shape.rank) < 0)
		return -EINVAL;
	if (order.count && order.count != shape.rank)
		return fail(EINVAL, "it orders %d of %d axes", order.count, shape.rank);
	shape_strides(&x->shape, old);
	for (int d = 0; d < shape.rank; d++) {
		int from = order.count ? onnx_axis((double)order.at[d], shape.rank) :
					 shape.rank - 1 - d;

		shape.size[d] = x->shape.size[from];
		stride[d] = old[from];
	}
	return call_give(call, array_view(call->run, x, shape, 0, stride));
}

static int concat(struct call *call)
{
	struct shape shape = call->in[0]->shape;
	int axis = onnx_axis(call_number(call, "axis", 1), shape.rank);
	size_t total = 0, outer;
	struct element *to;

	if (axis < 0)
		return axis;
	for (size_t k = 0; k < call->inputs; k++) {
		const struct shape *part = call->in[k] ? &call->in[k]->shape : &(struct shape){};

		shape.size[axis] = part->size[axis];
		if (part->rank != shape.rank ||
		    memcmp(part->size, shape.size, shape.rank * sizeof(size_t)))
			return fail(EINVAL,
				    "its input %zu has the shape %s, which does not fit the first",
				    k, shape_spell(part).text);
		total += part->size[axis];
	}
	shape.size[axis] = total;
	outer = shape_span(&shape, 0, axis);
	if (run_spend(call->run, outer * call->inputs) ||
	    call_give(call, array_create(call->run, shape)))
		return -EINVAL;
	call->out[0]->whole = call->in[0]->whole;
	to = call->out[0]->at;
	for (size_t row = 0; row < outer; row++) {
		for (size_t k = 0; k < call->inputs; k++) {
			size_t each = call->in[k]->count / outer;

			to = mempcpy(to, call->in[k]->at + row * each, each * sizeof(*to));
		}
	}
	return 0;
}

static int split(struct call *call)
{
	const struct array *x = call->in[0];
	int axis = onnx_axis(call_number(call, "axis", 0), x->shape.rank);
	int64_t stride[TENSOR_MAX_RANK], start = 0, length;
	struct shape shape = x->shape;
	struct integers sizes;

	if (axis < 0 || call_integers(call, "split", 1, &sizes))
		return -EINVAL;
	if (sizes.count && (size_t)sizes.count != call->outputs)
		return fail(EINVAL, "it has %d sizes for %zu results", sizes.count, call->outputs);
	shape_strides(&x->shape, stride);
	length = (int64_t)x->shape.size[axis];
	for (size_t k = 0; k < call->outputs; k++) {
		int64_t size = sizes.count ?
				       sizes.at[k] :
				       MIN(howmany(length, (int64_t)call->outputs), length - start);

		if (size < 0 || start + size > length)
			break;
		shape.size[axis] = size;
		call->out[k] = array_view(call->run, x, shape, start * stride[axis], stride);
		if (!call->out[k])
			return -EINVAL;
		start += size;
	}
	if (start != length || !call->out[call->outputs - 1])
		return fail(EINVAL, "its sizes do not add up to %jd", (intmax_t)length);
	return 0;
}

/* An index of a slice, counted from the end if negative, and then kept within the axis. */
static int64_t slice_index(int64_t index, int64_t length, int64_t low, int64_t high)
{
	return MIN(MAX(index < 0 ? index + length : index, low), high);
}

static int slice(struct call *call)
{
	const struct array *x = call->in[0];
	struct integers starts, ends, axes, steps;
	int64_t stride[TENSOR_MAX_RANK], first = 0;
	struct shape shape = x->shape;

	if (call_integers(call, "starts", 1, &starts) || call_integers(call, "ends", 2, &ends) ||
	    call_integers(call, "axes", 3, &axes) || call_integers(call, "steps", 4, &steps) ||
	    onnx_axes(&axes, shape.rank) < 0)
		return -EINVAL;
	if (starts.count > shape.rank || ends.count != starts.count ||
	    (axes.given && axes.count != starts.count) ||
	    (steps.given && steps.count != starts.count))
		return fail(EINVAL, "its starts, ends, axes and steps differ in number");
	shape_strides(&shape, stride);
	for (int k = 0; k < starts.count; k++) {
		int axis = axes.given ? onnx_axis((double)axes.at[k], shape.rank) : k;
		int64_t step = steps.given ? steps.at[k] : 1, length = (int64_t)shape.size[axis];
		int64_t back = step < 0,
			start = slice_index(starts.at[k], length, 0, length - back);
		int64_t end = slice_index(ends.at[k], length, -back, length - back);

		if (!step)
			return fail(EINVAL, "it has a step of 0");
		shape.size[axis] = howmany(MAX(back ? start - end : end - start, 0), llabs(step));
		first += start * stride[axis];
		stride[axis] *= step;
	}
	return call_give(call, array_view(call->run, x, shape, first, stride));
}

/* The element at @index among @length that lie @stride apart. A varying index selects by steps. */
static int pick(struct run *run, const struct element *x, size_t length, size_t stride,
		struct element index, struct element *y)
{
	struct sketch *sketch = &run->sketch;
	struct element *chosen __autofree = NULL;

	if (element_is_constant(index) || !length) {
		if (!(index.offset >= -(double)length && index.offset < (double)length))
			return fail(EINVAL, "it asks for element %g of %zu", index.offset, length);
		*y = x[(size_t)(index.offset + (index.offset < 0 ? (double)length : 0)) * stride];
		return 0;
	}
	if (run_spend(run, 8 * length))
		return -EFBIG;
	chosen = NEW(struct element, length);
	for (size_t k = 0; k < length; k++) {
		/* Index k - length counts as k. */
		struct element off = element_affine(index, 1, (double)length / 2 - (double)k);

		off = element_affine(sketch_activate(sketch, off, ACT_ABS, 0), 1,
				     -(double)length / 2);
		off = element_affine(sketch_activate(sketch, off, ACT_ABS, 0), -1, 0.25);
		chosen[k] = sketch_activate(sketch, off, ACT_STEP, 0);
	}
	*y = sketch_dot(sketch, x, stride, chosen, 1, length);
	return 0;
}

static int gather(struct call *call)
{
	const struct array *x = call->in[0], *index = call->in[1];
	int axis = onnx_axis(call_number(call, "axis", 0), x->shape.rank), ret = 0;
	size_t inner, length;
	struct shape shape = {};

	if (axis < 0 || check_rank(x->shape.rank - 1 + index->shape.rank))
		return -EINVAL;
	for (int d = 0; d < x->shape.rank; d++)
		for (int e = 0; e < (d == axis ? index->shape.rank : 1); e++)
			shape.size[shape.rank++] = d == axis ? index->shape.size[e] :
							       x->shape.size[d];
	if (call_give(call, array_create(call->run, shape)))
		return -EINVAL;
	call->out[0]->whole = x->whole;
	length = x->shape.size[axis];
	inner = shape_span(&x->shape, axis + 1, x->shape.rank);
	for (size_t k = 0; !ret && k < call->out[0]->count; k++)
		ret = pick(call->run, x->at + k / inner / index->count * length * inner + k % inner,
			   length, inner, index->at[k / inner % index->count],
			   &call->out[0]->at[k]);
	return ret;
}

static int gather_elements(struct call *call)
{
	const struct array *x = call->in[0], *index = call->in[1];
	int axis = onnx_axis(call_number(call, "axis", 0), x->shape.rank), ret = 0;
	int64_t stride[TENSOR_MAX_RANK];

	if (axis < 0)
		return axis;
	for (int d = 0; d < x->shape.rank; d++)
		if (index->shape.rank != x->shape.rank ||
		    (d != axis && index->shape.size[d] > x->shape.size[d]))
			return fail(EINVAL, "its indices have the shape %s, for a tensor of %s",
				    shape_spell(&index->shape).text, shape_spell(&x->shape).text);
	if (call_give(call, array_create(call->run, index->shape)))
		return -EINVAL;
	call->out[0]->whole = x->whole;
	shape_strides(&x->shape, stride);
	for (size_t k = 0; !ret && k < index->count; k++) {
		size_t start = 0, rest = k;

		for (int d = x->shape.rank - 1; d >= 0; rest /= index->shape.size[d--])
			start += d == axis ? 0 : rest % index->shape.size[d] * stride[d];
		ret = pick(call->run, x->at + start, x->shape.size[axis], stride[axis],
			   index->at[k], &call->out[0]->at[k]);
	}
	return ret;
}

/* The sizes that input @index lists. */
static int given_shape(const struct call *call, size_t index, struct shape *shape)
{
	struct integers sizes;

	if (call_integers(call, "shape", index, &sizes) || check_rank(sizes.count))
		return -EINVAL;
	shape->rank = sizes.count;
	for (int d = 0; d < sizes.count; d++) {
		if (sizes.at[d] < 0)
			return fail(EINVAL, "size %d of its shape is %jd", d,
				    (intmax_t)sizes.at[d]);
		shape->size[d] = sizes.at[d];
	}
	return 0;
}

static int expand(struct call *call)
{
	struct shape shape;

	return given_shape(call, 1, &shape)			    ?:
		       shape_broadcast(&shape, &call->in[0]->shape) ?:
		       call_give(call, array_broadcast(call->run, call->in[0], shape));
}

/* Repeats one axis at a time, as a view with an extra axis that does not move. */
static int tile(struct call *call)
{
	struct shape repeats, shape = call->in[0]->shape;

	if (given_shape(call, 1, &repeats) || identity(call))
		return -EINVAL;
	if (repeats.rank != shape.rank)
		return fail(EINVAL, "it has %d repeats for %d axes", repeats.rank, shape.rank);
	for (int d = 0; d < shape.rank; d++) {
		size_t block = shape_span(&shape, d, shape.rank);

		if (call_give(call,
			      array_view(call->run, call->out[0],
					 SHAPE(shape_span(&shape, 0, d), repeats.size[d], block), 0,
					 (int64_t[]){ (int64_t)block, 0, 1 })))
			return -EINVAL;
		shape.size[d] *= repeats.size[d];
	}
	return call_give(call, array_reshape(call->run, call->out[0], shape));
}

/* A result of @count constants, or of one without axes for a negative count. */
static struct element *give_constants(struct call *call, int64_t count, bool whole)
{
	if (call_give(call, array_create(call->run, count < 0 ? (struct shape){} : SHAPE(count))))
		return NULL;
	call->out[0]->whole = whole;
	return call->out[0]->at;
}

static int shape_of(struct call *call)
{
	const struct shape *shape = &call->in[0]->shape;
	int64_t end[2];
	struct element *y;

	for (int k = 0; k < 2; k++)
		end[k] = slice_index(
			(int64_t)fmax(fmin(call_number(call, k ? "end" : "start", k * shape->rank),
					   99),
				      -99),
			shape->rank, 0, shape->rank);
	y = give_constants(call, MAX(end[1] - end[0], 0), true);
	for (int64_t d = end[0]; y && d < end[1]; d++)
		y[d - end[0]] = element_constant((double)shape->size[d]);
	return y ? 0 : -EINVAL;
}

static int size_of(struct call *call)
{
	struct element *y = give_constants(call, -1, true);

	if (y)
		*y = element_constant((double)call->in[0]->count);
	return y ? 0 : -EINVAL;
}

static int constant(struct call *call)
{
	const Onnx__AttributeProto *value = call->attributes == 1 ? call->attribute[0] : NULL;
	bool whole, list;
	struct element *y;

	if (!value || (!strcmp(call->name[0], "value") && !value->t))
		return fail(EINVAL, "it has no value");
	if (value->t)
		return call_give(call, onnx_constant(call->run, value->t));
	whole = strstr(call->name[0], "int");
	list = call->name[0][strlen(call->name[0]) - 1] == 's';
	y = give_constants(call, list ? (int64_t)(whole ? value->n_ints : value->n_floats) : -1,
			   whole);
	for (size_t k = 0; y && k < call->out[0]->count; k++)
		y[k] = element_constant(!list ? call_number(call, call->name[0], 0) :
					whole ? (double)value->ints[k] :
						value->floats[k]);
	return y ? 0 : -EINVAL;
}

static int constant_of_shape(struct call *call)
{
	const Onnx__AttributeProto *value = call_attribute(call, "value");
	struct array *one = value && value->t ? onnx_constant(call->run, value->t) :
						array_create(call->run, SHAPE(1));
	struct shape shape;

	if (!one || given_shape(call, 0, &shape))
		return -EINVAL;
	if (one->count != 1)
		return fail(EINVAL, "it has %zu values; expected one", one->count);
	*one->at = element_constant(one->at->offset);
	return call_give(call, array_view(call->run, one, shape, 0, (int64_t[TENSOR_MAX_RANK]){}));
}

static int range(struct call *call)
{
	double given[3], count;
	struct element *y;

	for (int k = 0; k < 3; k++) {
		if (call->in[k]->count != 1 || !array_is_constant(call->in[k]))
			return fail(EINVAL, "its input %d is not one constant", k);
		given[k] = call->in[k]->at->offset;
	}
	count = ceil((given[1] - given[0]) / given[2]);
	y = give_constants(call, (int64_t)fmax(fmin(count, 0x1p30), 0), call->in[0]->whole);
	for (size_t k = 0; y && k < call->out[0]->count; k++)
		y[k] = element_constant(given[0] + (double)k * given[2]);
	return y ? 0 : -EINVAL;
}

const struct onnx_operator onnx_shape_operators[] = {
	OPERATOR("Cast", 1, " to saturate ", cast),
	OPERATOR("CastLike", 2, " saturate ", cast_like),
	OPERATOR("Concat", 1, " axis ", concat),
	OPERATOR("Constant", 0, " value value_int value_ints value_float value_floats ", constant),
	OPERATOR("ConstantOfShape", 1, " value ", constant_of_shape),
	OPERATOR("Dropout", 1, " ratio seed ", dropout),
	OPERATOR("Expand", 2, "", expand),
	OPERATOR("Flatten", 1, " axis ", flatten),
	OPERATOR("Gather", 2, " axis ", gather),
	OPERATOR("GatherElements", 2, " axis ", gather_elements),
	OPERATOR("Identity", 1, "", identity),
	OPERATOR("Range", 3, "", range),
	OPERATOR("Reshape", 1, " shape allowzero ", reshape),
	OPERATOR("Shape", 1, " start end ", shape_of),
	OPERATOR("Size", 1, "", size_of),
	OPERATOR("Slice", 1, " starts ends axes ", slice),
	OPERATOR("Split", 1, " axis split num_outputs ", split),
	OPERATOR("Squeeze", 1, " axes ", squeeze),
	OPERATOR("Tile", 2, "", tile),
	OPERATOR("Transpose", 1, " perm ", transpose),
	OPERATOR("Unsqueeze", 1, " axes ", unsqueeze),
	{}
};
