// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading and writing a model in whichever format applies. */
#include <string.h>

#include "model/format/format.h"
#include "model/native/export.h"
#include "model/public.h"

static bool starts_with(const uint8_t *data, size_t size, const char *magic)
{
	return size >= strlen(magic) && !memcmp(data, magic, strlen(magic));
}

static bool is_khrp(const uint8_t *data, size_t size)
{
	return starts_with(data, size, KHRP_MAGIC);
}

static bool is_program(const uint8_t *data, size_t size)
{
	return size >= 4 && bytes_get(data, 4) == HRPINN_PROGRAM_MAGIC;
}

/* A header's length, below 4 GiB; then its brace, unless the file was cut before it. */
static bool is_safetensors(const uint8_t *data, size_t size)
{
	return size > 4 && !bytes_get(data + 4, MIN(size - 4, 4)) && (size <= 8 || data[8] == '{');
}

/* torch.save() writes a ZIP archive or, formerly, a bare pickle of protocol 2 and up. */
static bool is_pickle(const uint8_t *data, size_t size)
{
	return starts_with(data, size, "PK\3\4") || (size > 1 && data[0] == 0x80 && data[1] <= 5);
}

/* The tag of ir_version, a ModelProto's first field. */
static bool is_onnx(const uint8_t *data, size_t size)
{
	return starts_with(data, size, "\x08");
}

static bool is_empty(const uint8_t *data, size_t size)
{
	(void)data;
	return !size;
}

static bool is_text(const uint8_t *data, size_t size)
{
	return !memchr(data, 0, size);
}

static struct model *read_native(const uint8_t *data, size_t size)
{
	struct model *model = NULL;
	struct safetensors file;

	if (!safetensors_parse(&file, data, size))
		model = native_read(&file);
	safetensors_release(&file);
	return model;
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

static int write_khrp(const struct hrpinn_model *model, const char *path,
		      const struct hrpinn_compile_options *)
{
	return save(model->model, path, khrp_write);
}

static int write_native(const struct hrpinn_model *model, const char *path,
			const struct hrpinn_compile_options *)
{
	return save(model->model, path, native_write);
}

static int write_program(const struct hrpinn_model *model, const char *path,
			 const struct hrpinn_compile_options *options)
{
	size_t size;
	void *image __autofree = hrpinn_model_compile(model, options, &size);

	return image ? file_write(path, image, size) : -errno;
}

static int write_plant(const struct hrpinn_model *model, const char *path,
		       const struct hrpinn_compile_options *)
{
	char *text __autofree = hrpinn_model_description(model);

	return text ? file_write(path, text, strlen(text)) : -errno;
}

#define FOR_IMPORT "found an ONNX or PyTorch file; \"hrpinnctl import\" makes a model of it"

/* A file is of the first kind that recognises it. Formats after FILE_UNKNOWN are only written. */
static const struct file_format formats[] = {
	[FILE_KHRP] = { "khrp", ".khrp", OUTPUT_MODEL, false, write_khrp, is_khrp,
			.read = khrp_read },
	[FILE_PROGRAM] = { "program", ".program", OUTPUT_PROGRAM, true, write_program, is_program,
			   .refusal =
				   "found a compiled program; expected the model that it was made from" },
	[FILE_SAFETENSORS] = { "native", ".safetensors", OUTPUT_MODEL, false, write_native,
			       is_safetensors, .read = read_native },
	[FILE_PICKLE] = { .recognize = is_pickle, .refusal = FOR_IMPORT },
	[FILE_ONNX] = { .recognize = is_onnx, .refusal = FOR_IMPORT },
	[FILE_EMPTY] = { .recognize = is_empty, .refusal = "the file is empty; expected a model" },
	[FILE_TEXT] = { "plant", ".plant", OUTPUT_DESCRIPTION, false, write_plant,
			.recognize = is_text },
	[FILE_UNKNOWN] = { .refusal =
				   "found unknown binary data; expected a model in safetensors or .khrp format, or a plant description in UTF-8" },
	{ "c", ".c", OUTPUT_SOURCE, true, .write = export_c },
	{ "c-float", ".c", OUTPUT_SOURCE, true, .write = export_c_float },
	{ "fmu", ".fmu", OUTPUT_FMU, true, .write = export_fmu },
	{ "object", ".so", OUTPUT_OBJECT, true, .write = export_object },
	{ "module", ".ko", OUTPUT_OBJECT, true, .write = export_module },
};

const struct file_format *file_format_written(unsigned int index)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i].write && !index--)
			return &formats[i];
	return NULL;
}

enum file_kind file_kind_of(const uint8_t *data, size_t size)
{
	enum file_kind kind = 0;

	while (kind < FILE_UNKNOWN && !formats[kind].recognize(data, size))
		kind++;
	return kind;
}

/* The parser puts @origin in its messages itself, with a line and a column. */
static struct model *read_description(const char *text, const char *origin)
{
	struct plant *plant = plant_parse_file(text, origin);

	if (!plant)
		return NULL;
	plant_drop_residual(plant);
	return model_create(plant, NULL);
}

struct model *model_parse(const void *data, size_t size, const char *origin)
{
	const struct file_format *format = &formats[file_kind_of(data, size)];
	struct model *model = format->read ? format->read(data, size) : NULL;

	if (format == &formats[FILE_TEXT])
		return read_description(data, origin);
	if (format->refusal)
		hrpinn_error_set(EINVAL, "%s", format->refusal);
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

bool model_path_is_khrp(const char *path)
{
	return !strcasecmp(strrchr(path, '.') ?: "", formats[FILE_KHRP].extension);
}

int model_write(const struct model *model, const char *path)
{
	return save(model, path, model_path_is_khrp(path) ? khrp_write : native_write);
}
