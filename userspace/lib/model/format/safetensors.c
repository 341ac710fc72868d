// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "model/format/safetensors.h"

#define METADATA "__metadata__"
#define LENGTH_SIZE 8

static bool get_size(const json_t *list, size_t index, size_t *size)
{
	const json_t *item = json_array_get(list, index);

	*size = json_integer_value(item);
	return json_is_integer(item) && json_integer_value(item) >= 0;
}

static int parse_tensor(struct tensor *tensor, const json_t *entry, const uint8_t *data,
			size_t size)
{
	const char *type = json_string_value(json_object_get(entry, "dtype"));
	const json_t *shape = json_object_get(entry, "shape");
	const json_t *offsets = json_object_get(entry, "data_offsets");
	size_t start, end;
	bool whole = type && json_is_array(shape) && json_array_size(shape) <= TENSOR_MAX_RANK &&
		     get_size(offsets, 0, &start) && get_size(offsets, 1, &end) && start <= end;
	int index;

	tensor->shape.rank = (int)json_array_size(shape);
	for (int d = 0; whole && d < tensor->shape.rank; d++)
		whole = get_size(shape, d, &tensor->shape.size[d]);
	if (!whole)
		return fail(EINVAL, "tensor %s lacks a valid dtype, shape or data_offsets",
			    tensor->name);
	index = name_index(type, tensor_type_names);
	if (index < 0)
		return fail(EINVAL, "tensor %s has the type %s; expected F16, BF16, F32 or F64",
			    tensor->name, type);
	if (end > size)
		return fail(
			EINVAL,
			"the file is truncated: tensor %s ends at byte %zu of %zu bytes of data",
			tensor->name, end, size);
	tensor->type = index;
	tensor->data = data + start;
	return tensor_check_size(tensor, end - start);
}

static size_t size_of(const struct tensor *tensor)
{
	return shape_count(&tensor->shape) * tensor_type_size(tensor->type);
}

static int by_place(const void *a, const void *b)
{
	const struct tensor *x = a, *y = b;

	if (x->data != y->data)
		return x->data < y->data ? -1 : 1;
	return !!size_of(x) - !!size_of(y);
}

/* The format lets no byte belong to two tensors, or to none. */
static int check_cover(struct safetensors *file, const uint8_t *at, const uint8_t *end)
{
	qsort(file->tensor, file->count, sizeof(*file->tensor), by_place);
	for (size_t t = 0; t < file->count; at += size_of(&file->tensor[t++]))
		if (file->tensor[t].data != at)
			return fail(EINVAL, "tensor %s does not start where the one before it ends",
				    file->tensor[t].name);
	if (at != end)
		return fail(EINVAL, "%td bytes follow the last tensor; expected none", end - at);
	return 0;
}

int safetensors_parse(struct safetensors *file, const uint8_t *data, size_t size)
{
	json_error_t error;
	const char *name;
	uint64_t length;
	json_t *entry;

	*file = (struct safetensors){};
	if (size < LENGTH_SIZE)
		return fail(EINVAL, "the file is truncated: it has only %zu bytes", size);
	length = bytes_get(data, LENGTH_SIZE);
	data += LENGTH_SIZE;
	size -= LENGTH_SIZE;
	if (length > SAFETENSORS_MAX_HEADER)
		return fail(EFBIG, "the header has %ju bytes; the limit is %d", (uintmax_t)length,
			    SAFETENSORS_MAX_HEADER);
	if (length > size)
		return fail(EINVAL, "the file is truncated: it holds %zu of its header's %ju bytes",
			    size, (uintmax_t)length);
	file->header = json_loadb((const char *)data, length, JSON_REJECT_DUPLICATES, &error);
	if (!json_is_object(file->header))
		return fail(EINVAL, "the header is no JSON object: at its byte %d, %s",
			    error.position, file->header ? "found a list" : error.text);

	file->tensor = NEW(struct tensor, json_object_size(file->header));
	json_object_foreach(file->header, name, entry) {
		if (!strcmp(name, METADATA))
			continue;
		file->tensor[file->count].name = name;
		if (parse_tensor(&file->tensor[file->count++], entry, data + length, size - length))
			return -EINVAL;
	}
	return check_cover(file, data + length, data + size);
}

void safetensors_release(struct safetensors *file)
{
	json_decref(file->header);
	free(file->tensor);
}

const char *safetensors_text(const struct safetensors *file, const char *key)
{
	return json_string_value(json_object_get(json_object_get(file->header, METADATA), key));
}

struct tensor *safetensors_find(const struct safetensors *file, const char *stem, const char *name)
{
	size_t length = strlen(stem);

	for (struct tensor *tensor = file->tensor; tensor < file->tensor + file->count; tensor++) {
		if (!strncmp(tensor->name, stem, length) && !strcmp(tensor->name + length, name)) {
			tensor->used = true;
			return tensor;
		}
	}
	hrpinn_error_set(EINVAL, "tensor %s%s is missing", stem, name);
	return NULL;
}

const struct tensor *safetensors_need(const struct safetensors *file, const char *stem,
				      const char *name, struct shape shape)
{
	const struct tensor *tensor = safetensors_find(file, stem, name);

	return tensor && !tensor_expect(tensor, shape) ? tensor : NULL;
}

int safetensors_check_used(const struct safetensors *file, const char *whose)
{
	for (const struct tensor *tensor = file->tensor; tensor < file->tensor + file->count;
	     tensor++)
		if (!tensor->used)
			return fail(EINVAL, "tensor %s, of shape %s, is no part of %s",
				    tensor->name, shape_spell(&tensor->shape).text, whose);
	return 0;
}

void safetensors_begin(struct safetensors_writer *writer, json_t *metadata)
{
	writer->header = json_pack("{so}", METADATA, metadata);
	buffer_open(&writer->data);
}

FILE *safetensors_add(struct safetensors_writer *writer, const char *stem, const char *name,
		      enum tensor_type type, struct shape shape)
{
	char *key __autofree = xasprintf("%s%s", stem, name);
	json_int_t start = ftell(writer->data.stream);
	json_int_t size = (json_int_t)size_of(&(struct tensor){ .type = type, .shape = shape });
	json_t *sizes = json_array();

	for (int d = 0; d < shape.rank; d++)
		json_array_append_new(sizes, json_integer((json_int_t)shape.size[d]));
	json_object_set_new(writer->header, key,
			    json_pack("{ss so s[II]}", "dtype", tensor_type_names[type], "shape",
				      sizes, "data_offsets", start, start + size));
	return writer->data.stream;
}

void safetensors_end(struct safetensors_writer *writer, FILE *stream)
{
	char *header __autofree = json_spell(writer->header);
	int length = roundup((int)strlen(header), LENGTH_SIZE);

	buffer_close(&writer->data);
	bytes_put(stream, length, LENGTH_SIZE);
	fprintf(stream, "%-*s", length, header);
	fwrite(writer->data.data, 1, writer->data.size, stream);
	free(writer->data.data);
}
