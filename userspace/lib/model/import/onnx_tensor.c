// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/encode.h"
#include "model/import/onnx_call.h"

#define TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

bool onnx_type_is_real(int64_t type)
{
	return type == TYPE(FLOAT) || type == TYPE(DOUBLE) || type == TYPE(FLOAT16) ||
	       type == TYPE(BFLOAT16);
}

static int describe(struct tensor *tensor, const Onnx__TensorProto *proto)
{
	static const int types[TENSOR_TYPES] = {
		[TENSOR_F16] = TYPE(FLOAT16), [TENSOR_BF16] = TYPE(BFLOAT16),
		[TENSOR_F32] = TYPE(FLOAT),   [TENSOR_F64] = TYPE(DOUBLE),
		[TENSOR_U8] = TYPE(BOOL),     [TENSOR_I32] = TYPE(INT32),
		[TENSOR_I64] = TYPE(INT64),
	};

	while (tensor->type < TENSOR_TYPES &&
	       (!types[tensor->type] || types[tensor->type] != proto->data_type))
		tensor->type++;
	if (tensor->type == TENSOR_TYPES)
		return fail(
			EINVAL,
			"tensor %s has ONNX data type %d; expected float, double, float16, bfloat16, int32, int64 or bool",
			tensor->name, proto->data_type);
	if (proto->n_dims > TENSOR_MAX_RANK)
		return fail(EINVAL, "tensor %s has %zu axes; expected at most %d", tensor->name,
			    proto->n_dims, TENSOR_MAX_RANK);
	tensor->shape.rank = (int)proto->n_dims;
	for (int d = 0; d < tensor->shape.rank; d++)
		tensor->shape.size[d] = proto->dims[d];
	return 0;
}

static const char *external_entry(const Onnx__TensorProto *proto, const char *key)
{
	for (size_t k = 0; k < proto->n_external_data; k++)
		if (proto->external_data[k]->key && !strcmp(proto->external_data[k]->key, key))
			return proto->external_data[k]->value;
	return NULL;
}

/* Neither a link nor a device is a file beside the model. */
static int read_part(const char *path, void *data, size_t size, off_t offset)
{
	struct stat status;
	ssize_t got;
	int fd;

	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return fail(EINVAL, "%s is not a regular file", path);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return fail(errno, "%s: %m", path);
	got = pread(fd, data, size, offset);
	close(fd);
	if (got < 0)
		return fail(errno, "%s: %m", path);
	if ((size_t)got < size)
		return fail(EINVAL, "%s is truncated: it holds %zd of the %zu bytes at offset %jd",
			    path, got, size, (intmax_t)offset);
	return 0;
}

static int put_external(FILE *stream, const struct tensor *tensor, const Onnx__TensorProto *proto,
			const char *model_path)
{
	size_t size = shape_count(&tensor->shape) * tensor_type_size(tensor->type);
	const char *location = external_entry(proto, "location") ?: "";
	const char *length = external_entry(proto, "length"), *slash = strrchr(model_path, '/');
	char *path __autofree = xasprintf("%.*s%s", slash ? (int)(slash + 1 - model_path) : 0,
					  model_path, location);
	void *data __autofree = xcalloc(size + 1, 1);
	char *end;
	long long offset = strtoll(external_entry(proto, "offset") ?: "0", &end, 10);

	if (!*location || strchr(location, '/'))
		return fail(
			EINVAL,
			"tensor %s has its data in \"%s\"; expected the name of a file beside the model",
			tensor->name, location);
	if (*end || offset < 0)
		return fail(EINVAL, "tensor %s has no valid offset into %s", tensor->name, path);
	if (length && tensor_check_size(tensor, strtoull(length, NULL, 10)))
		return -EINVAL;
	if (read_part(path, data, size, offset))
		return fail_in(-EINVAL, "the external data of tensor %s", tensor->name);
	fwrite(data, 1, size, stream);
	return 0;
}

/* Whichever field holds the values, they end up as raw_data has them. */
static void put_inline(FILE *stream, size_t size, const Onnx__TensorProto *proto)
{
	uint64_t bits;

	if (proto->raw_data.len)
		fwrite(proto->raw_data.data, 1, proto->raw_data.len, stream);
	for (size_t k = 0; k < proto->n_float_data; k++)
		bytes_put_float(stream, proto->float_data[k]);
	for (size_t k = 0; k < proto->n_int32_data; k++)
		bytes_put(stream, proto->int32_data[k], size);
	for (size_t k = 0; k < proto->n_int64_data; k++)
		bytes_put(stream, proto->int64_data[k], size);
	for (size_t k = 0; k < proto->n_double_data; k++) {
		memcpy(&bits, &proto->double_data[k], sizeof(bits));
		bytes_put(stream, bits, sizeof(bits));
	}
}

/* Infinities are kept, since they stand for no limit. As weights they are refused later. */
struct array *onnx_constant(struct run *run, const Onnx__TensorProto *proto)
{
	struct tensor tensor = { .name = proto->name ?: "without a name" };
	struct array *array = describe(&tensor, proto) ? NULL : array_create(run, tensor.shape);
	struct buffer bytes;
	int ret = 0;

	if (!array)
		return NULL;
	buffer_open(&bytes);
	if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
		ret = put_external(bytes.stream, &tensor, proto, run->path);
	else
		put_inline(bytes.stream, tensor_type_size(tensor.type), proto);
	buffer_close(&bytes);
	tensor.data = (uint8_t *)bytes.data;
	ret = ret ?: tensor_check_size(&tensor, bytes.size);
	array->half = tensor.type < TENSOR_F32;
	array->whole = tensor.type >= TENSOR_U8;
	for (size_t k = 0; !ret && k < array->count; k++) {
		array->at[k] = element_constant(tensor_value(&tensor, k));
		if (isnan(array->at[k].offset))
			ret = fail(EINVAL, "tensor %s: value %zu is nan; expected a number",
				   tensor.name, k);
	}
	free(bytes.data);
	return ret ? NULL : array;
}
