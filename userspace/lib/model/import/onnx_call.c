// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/import/onnx_call.h"

/* Elements stored and multiplied. It bounds a run's memory, and its time to about a second. */
#define MAX_WORK (1 << 24)
#define HUGE_INDEX 0x1p30 /* stands for any larger one, as in a slice that runs to the end */

int run_spend(struct run *run, size_t work)
{
	run->work += MIN(work, MAX_WORK + 1);
	if (run->work > MAX_WORK || run->sketch.full)
		return fail(EFBIG,
			    "the graph is too large for a step: it handles more than %d numbers",
			    MAX_WORK);
	return 0;
}

struct array *array_create(struct run *run, struct shape shape)
{
	size_t count = shape_count(&shape), bound = 1;
	struct array *array;

	/* An empty array is charged as if it were not, so that no product of its sizes overflows. */
	for (int d = 0; d < shape.rank; d++)
		bound = MIN(bound * MIN(MAX(shape.size[d], 1), MAX_WORK + 1), MAX_WORK + 1);
	if (run_spend(run, bound + sizeof(*array) / sizeof(*array->at)))
		return NULL;
	array = xcalloc(1, sizeof(*array) + count * sizeof(*array->at));
	array->shape = shape;
	array->count = count;
	*APPEND(run->array, run->arrays) = array;
	return array;
}

void run_release(struct run *run)
{
	while (run->arrays--)
		free(run->array[run->arrays]);
	free(run->array);
	sketch_release(&run->sketch);
}

void shape_strides(const struct shape *shape, int64_t *stride)
{
	for (int d = 0; d < shape->rank; d++)
		stride[d] = (int64_t)shape_span(shape, d + 1, shape->rank);
}

size_t shape_span(const struct shape *shape, int first, int end)
{
	size_t count = 1;

	for (int d = first; d < end; d++)
		count *= shape->size[d];
	return count;
}

struct array *array_view(struct run *run, const struct array *source, struct shape shape,
			 int64_t start, const int64_t *stride)
{
	struct array *view = array_create(run, shape);
	size_t index[TENSOR_MAX_RANK] = {};

	if (!view)
		return NULL;
	view->whole = source->whole;
	for (size_t k = 0; k < view->count; k++) {
		view->at[k] = source->at[start];
		for (int d = shape.rank - 1; d >= 0; d--) {
			start += stride[d];
			if (++index[d] < shape.size[d])
				break;
			start -= (int64_t)index[d] * stride[d];
			index[d] = 0;
		}
	}
	return view;
}

struct array *array_reshape(struct run *run, const struct array *source, struct shape shape)
{
	struct array *copy;

	if (shape_count(&shape) != source->count) {
		hrpinn_error_set(EINVAL, "a tensor of shape %s cannot take the shape %s",
				 shape_spell(&source->shape).text, shape_spell(&shape).text);
		return NULL;
	}
	copy = array_create(run, shape);
	if (copy) {
		copy->whole = source->whole;
		memcpy(copy->at, source->at, copy->count * sizeof(*copy->at));
	}
	return copy;
}

static int mismatch(const struct shape *a, const struct shape *b)
{
	return fail(EINVAL, "the shapes %s and %s do not fit each other", shape_spell(a).text,
		    shape_spell(b).text);
}

int shape_broadcast(struct shape *shape, const struct shape *other)
{
	struct shape wide = shape->rank > other->rank ? *shape : *other;
	const struct shape *narrow = shape->rank > other->rank ? other : shape;

	for (int d = 0; d < narrow->rank; d++) {
		size_t *size = &wide.size[wide.rank - narrow->rank + d];

		if (*size == 1)
			*size = narrow->size[d];
		else if (narrow->size[d] != 1 && narrow->size[d] != *size)
			return mismatch(shape, other);
	}
	*shape = wide;
	return 0;
}

struct array *array_broadcast(struct run *run, const struct array *source, struct shape shape)
{
	int64_t stride[2 * TENSOR_MAX_RANK] = {};
	int extra = shape.rank - source->shape.rank;

	shape_strides(&source->shape, stride + MAX(extra, 0));
	for (int d = 0; d < source->shape.rank; d++) {
		if (extra < 0 || (source->shape.size[d] != 1 &&
				  source->shape.size[d] != shape.size[extra + d])) {
			mismatch(&source->shape, &shape);
			return NULL;
		}
		if (source->shape.size[d] == 1)
			stride[extra + d] = 0;
	}
	return array_view(run, source, shape, 0, stride);
}

bool array_is_constant(const struct array *array)
{
	for (size_t k = 0; k < array->count; k++)
		if (!element_is_constant(array->at[k]))
			return false;
	return true;
}

int call_give(struct call *call, struct array *result)
{
	call->out[0] = result;
	return result ? 0 : -EINVAL;
}

const struct array *call_input(const struct call *call, size_t index)
{
	return index < call->inputs ? call->in[index] : NULL;
}

const Onnx__AttributeProto *call_attribute(const struct call *call, const char *name)
{
	for (size_t k = 0; k < call->attributes; k++)
		if (!strcmp(call->name[k], name))
			return call->attribute[k];
	return NULL;
}

double call_number(const struct call *call, const char *name, double otherwise)
{
	const Onnx__AttributeProto *found = call_attribute(call, name);

	if (!found)
		return otherwise;
	return found->has_i ? (double)found->i : found->f;
}

bool call_text_is(const struct call *call, const char *name, const char *text, bool otherwise)
{
	const Onnx__AttributeProto *found = call_attribute(call, name);

	if (!found)
		return otherwise;
	return found->s.len == strlen(text) && !memcmp(found->s.data, text, found->s.len);
}

int onnx_axis(double axis, int rank)
{
	if (!(axis >= -rank && axis < rank))
		return fail(EINVAL, "it names axis %g of %d", axis, rank);
	return (int)axis + (axis <= -1 ? rank : 0);
}

int call_integers(const struct call *call, const char *name, size_t index, struct integers *list)
{
	const Onnx__AttributeProto *found = call_attribute(call, name);
	const struct array *input = call_input(call, index);
	size_t count = found ? found->n_ints : input ? input->count : 0;

	list->given = found || input;
	list->count = 0;
	if (count > ARRAY_SIZE(list->at))
		return fail(EINVAL, "it has %zu numbers for its %s", count, name);
	if (!found && input && !array_is_constant(input))
		return fail(EINVAL, "the network's inputs decide its %s; expected constants", name);
	for (size_t k = 0; k < count; k++)
		list->at[list->count++] = (int64_t)fmax(
			fmin(found ? (double)found->ints[k] : input->at[k].offset, HUGE_INDEX),
			-HUGE_INDEX);
	return 0;
}

int onnx_axes(const struct integers *list, int rank)
{
	int mask = 0;

	for (int k = 0; k < list->count; k++) {
		int axis = onnx_axis((double)list->at[k], rank);

		if (axis < 0)
			return axis;
		if (mask >> axis & 1)
			return fail(EINVAL, "it names axis %d twice", axis);
		mask |= 1 << axis;
	}
	return mask;
}
