// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading and writing a model in whichever format applies. */
#include <string.h>

#include "model/format/format.h"

static bool starts_with(const uint8_t *data, size_t size, const char *magic)
{
	return size >= strlen(magic) && !memcmp(data, magic, strlen(magic));
}

enum file_kind file_kind_of(const uint8_t *data, size_t size)
{
	if (starts_with(data, size, KHRP_MAGIC))
		return FILE_KHRP;
	if (size >= 4 && bytes_get(data, 4) == HRPINN_PROGRAM_MAGIC)
		return FILE_PROGRAM;
	/* A header's length, below 4 GiB; then its brace, unless the file was cut before it. */
	if (size > 4 && !bytes_get(data + 4, MIN(size - 4, 4)) && (size <= 8 || data[8] == '{'))
		return FILE_SAFETENSORS;
	/* torch.save() writes a ZIP archive or, formerly, a bare pickle of protocol 2 and up. */
	if (starts_with(data, size, "PK\3\4") || (size > 1 && data[0] == 0x80 && data[1] <= 5))
		return FILE_PICKLE;
	/* The tag of ir_version, a ModelProto's first field. */
	if (starts_with(data, size, "\x08"))
		return FILE_ONNX;
	return memchr(data, 0, size) ? FILE_UNKNOWN : FILE_TEXT;
}

static struct model *parse_safetensors(const uint8_t *data, size_t size)
{
	struct model *model = NULL;
	struct safetensors file;

	if (!safetensors_parse(&file, data, size))
		model = native_read(&file);
	safetensors_release(&file);
	return model;
}

static struct model *parse_description(const char *text, const char *origin)
{
	struct plant *plant = plant_parse_file(text, origin);

	if (!plant)
		return NULL;
	plant_drop_residual(plant);
	return model_create(plant, NULL);
}

struct model *model_parse(const void *data, size_t size, const char *origin)
{
	struct model *model = NULL;

	switch (file_kind_of(data, size)) {
	case FILE_TEXT:
		if (size)
			return parse_description(data, origin);
		hrpinn_error_set(EINVAL, "the file is empty; expected a model");
		break;
	case FILE_SAFETENSORS:
		model = parse_safetensors(data, size);
		break;
	case FILE_KHRP:
		model = khrp_read(data, size);
		break;
	case FILE_ONNX:
	case FILE_PICKLE:
		hrpinn_error_set(
			EINVAL,
			"found an ONNX or PyTorch file; \"hrpinnctl import\" makes a model of it");
		break;
	case FILE_PROGRAM:
		hrpinn_error_set(
			EINVAL,
			"found a compiled program; expected the model that it was made from");
		break;
	case FILE_UNKNOWN:
		hrpinn_error_set(
			EINVAL,
			"found unknown binary data; expected a model in safetensors or .khrp format, or a plant description in UTF-8");
		break;
	}
	if (!model)
		hrpinn_error_prefix("%s", origin);
	return model;
}

struct model *model_read(const char *path)
{
	size_t size;
	void *data __autofree = file_read(path, MODEL_MAX_FILE_SIZE, &size);

	return data ? model_parse(data, size, path) : NULL;
}

/* What could not be read back is refused before it replaces a file. */
static int save(const struct model *model, const char *path,
		int (*encode)(const struct model *model, FILE *stream))
{
	struct model *echo = NULL;
	struct buffer file;
	int ret = model_check_ports(model) ?: model->net ? net_check_weights(model->net) : 0;

	if (ret)
		return fail_in(ret, "cannot write %s", path);
	ret = encode(model, buffer_open(&file));
	buffer_close(&file);
	if (!ret)
		echo = model_parse(file.data, file.size, "it would not read back");
	ret = echo ? file_write(path, file.data, file.size) :
		     fail_in(-EINVAL, "cannot write %s", path);
	model_free(echo);
	free(file.data);
	return ret;
}

bool model_path_is_khrp(const char *path)
{
	return !strcasecmp(strrchr(path, '.') ?: "", ".khrp");
}

int model_write(const struct model *model, const char *path)
{
	return save(model, path, model_path_is_khrp(path) ? khrp_write : native_write);
}

int model_write_khrp(const struct model *model, const char *path)
{
	return save(model, path, khrp_write);
}

int model_write_native(const struct model *model, const char *path)
{
	return save(model, path, native_write);
}
