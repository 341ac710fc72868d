// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/encode.h"
#include "model/import/onnx_tensor.h"
#include "model/net/net.h"

#define MAX_COUNT ((size_t)NET_MAX_WIDTH * NET_MAX_WIDTH)

static int describe(struct tensor *tensor, const Onnx__TensorProto *proto)
{
	static const int types[] = {
		[TENSOR_F16] = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT16,
		[TENSOR_BF16] = ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16,
		[TENSOR_F32] = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT,
		[TENSOR_F64] = ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE,
	};

	while (tensor->type < ARRAY_SIZE(types) && types[tensor->type] != proto->data_type)
		tensor->type++;
	if (tensor->type == ARRAY_SIZE(types))
		return fail(
			EINVAL,
			"tensor %s has ONNX data type %d; expected float, double, float16 or bfloat16",
			tensor->name, proto->data_type);
	if (proto->n_dims > TENSOR_MAX_RANK)
		return fail(EINVAL, "tensor %s has %zu axes; expected at most %d", tensor->name,
			    proto->n_dims, TENSOR_MAX_RANK);
	tensor->shape.rank = (int)proto->n_dims;
	for (int d = 0; d < tensor->shape.rank; d++)
		tensor->shape.size[d] = proto->dims[d];
	if (!shape_count(&tensor->shape) || shape_count(&tensor->shape) > MAX_COUNT)
		return fail(EFBIG, "tensor %s has the shape %s; a layer is 1 to %d wide",
			    tensor->name, shape_spell(&tensor->shape).text, NET_MAX_WIDTH);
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
	void *data __autofree = xcalloc(size, 1);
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
static void put_inline(FILE *stream, const Onnx__TensorProto *proto)
{
	uint64_t bits;

	if (proto->raw_data.len)
		fwrite(proto->raw_data.data, 1, proto->raw_data.len, stream);
	for (size_t k = 0; k < proto->n_float_data; k++)
		bytes_put_float(stream, proto->float_data[k]);
	for (size_t k = 0; k < proto->n_int32_data; k++)
		bytes_put(stream, proto->int32_data[k], 2);
	for (size_t k = 0; k < proto->n_double_data; k++) {
		memcpy(&bits, &proto->double_data[k], sizeof(bits));
		bytes_put(stream, bits, sizeof(bits));
	}
}

int onnx_constant(struct constant *constant, const Onnx__TensorProto *proto, const char *path)
{
	struct tensor tensor = { .name = proto->name ?: "without a name" };
	int ret = describe(&tensor, proto);
	struct buffer bytes;

	*constant = (struct constant){ tensor.shape, shape_count(&tensor.shape), NULL };
	if (ret)
		return ret;
	buffer_open(&bytes);
	if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
		ret = put_external(bytes.stream, &tensor, proto, path);
	else
		put_inline(bytes.stream, proto);
	buffer_close(&bytes);
	tensor.data = (uint8_t *)bytes.data;
	ret = ret ?: tensor_check_size(&tensor, bytes.size) ?: tensor_expect(&tensor, tensor.shape);
	if (!ret) {
		constant->value = NEW(double, constant->count);
		tensor_copy(&tensor, constant->value);
	}
	free(bytes.data);
	return ret;
}
