// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/format/tensor.h"

const char *const tensor_type_names[] = { "F16", "BF16", "F32", "F64", "U8",
					  "I8",	 "I16",	 "I32", "I64", NULL };

size_t tensor_type_size(enum tensor_type type)
{
	static const uint8_t sizes[TENSOR_TYPES] = { 2, 2, 4, 8, 1, 1, 2, 4, 8 };

	return sizes[type];
}

size_t shape_count(const struct shape *shape)
{
	size_t count = 1;

	for (int d = 0; d < shape->rank; d++)
		if (__builtin_mul_overflow(count, shape->size[d], &count))
			return SIZE_MAX;
	return count;
}

struct shape_text shape_spell(const struct shape *shape)
{
	struct shape_text spelt = { "[" };
	char *end = spelt.text + 1;

	for (int d = 0; d < shape->rank; d++)
		end += sprintf(end, "%s%zu", d ? ", " : "", shape->size[d]);
	*end = ']';
	return spelt;
}

int tensor_check_size(const struct tensor *tensor, size_t size)
{
	size_t each = tensor_type_size(tensor->type);

	if (size % each || size / each != shape_count(&tensor->shape))
		return fail(EINVAL, "tensor %s has %zu bytes, which is not %s values of type %s",
			    tensor->name, size, shape_spell(&tensor->shape).text,
			    tensor_type_names[tensor->type]);
	return 0;
}

int tensor_expect(const struct tensor *tensor, struct shape shape)
{
	if (tensor->shape.rank != shape.rank ||
	    memcmp(tensor->shape.size, shape.size, shape.rank * sizeof(*shape.size)))
		return fail(EINVAL, "tensor %s has the shape %s; expected %s", tensor->name,
			    shape_spell(&tensor->shape).text, shape_spell(&shape).text);
	for (size_t k = 0, count = shape_count(&shape); k < count; k++)
		if (!(fabs(tensor_value(tensor, k)) <= FLT_MAX))
			return fail(EINVAL, "tensor %s: value %zu is %g; expected a finite float",
				    tensor->name, k, tensor_value(tensor, k));
	return 0;
}

uint64_t bytes_get(const uint8_t *data, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | data[size];
	return value;
}

void bytes_put(FILE *stream, uint64_t value, size_t size)
{
	for (; size--; value >>= 8)
		putc_unlocked((uint8_t)value, stream);
}

union single {
	uint32_t bits;
	float value;
};

void bytes_put_float(FILE *stream, float value)
{
	bytes_put(stream, (union single){ .value = value }.bits, sizeof(value));
}

static double half_value(unsigned int bits)
{
	int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
	double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);

	if (exponent == 31)
		size = fraction ? NAN : INFINITY;
	return bits >> 15 ? -size : size;
}

double tensor_value(const struct tensor *tensor, size_t index)
{
	size_t size = tensor_type_size(tensor->type);
	union {
		uint64_t bits;
		double value;
	} whole = { bytes_get(tensor->data + index * size, size) };

	switch (tensor->type) {
	case TENSOR_F16:
		return half_value(whole.bits);
	case TENSOR_BF16:
		return (union single){ whole.bits << 16 }.value;
	case TENSOR_F32:
		return (union single){ whole.bits }.value;
	case TENSOR_F64:
		return whole.value;
	case TENSOR_U8:
		return (double)whole.bits;
	case TENSOR_I8:
		return (int8_t)whole.bits;
	case TENSOR_I16:
		return (int16_t)whole.bits;
	case TENSOR_I32:
		return (int32_t)whole.bits;
	default:
		return (double)(int64_t)whole.bits;
	}
}

void tensor_copy(const struct tensor *tensor, double *values)
{
	for (size_t k = 0, count = shape_count(&tensor->shape); k < count; k++)
		values[k] = tensor_value(tensor, k);
}
