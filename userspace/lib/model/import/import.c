// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdarg.h>
#include <string.h>

#include "model/format/format.h"
#include "model/import/import.h"

int import_ask(struct import *import, int answers, const char *format, ...)
{
	struct question *question = &import->question[import->questions];
	char text[400];
	va_list args;

	if (import->guesses && import->questions < IMPORT_MAX_QUESTIONS) {
		import->questions++;
		question->answers = answers;
		return question->answer;
	}
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return fail(EINVAL, "%s%s", text, import->guesses ? "" : ", or give --check");
}

/* Counts like an odometer. Later questions may depend on the answers to earlier ones. */
bool import_next_answers(struct import *import)
{
	while (import->questions--) {
		struct question *question = &import->question[import->questions];

		if (++question->answer < question->answers)
			return true;
		question->answer = 0;
	}
	return false;
}

void import_remark(struct import *import, const char *key, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!json_object_get(import->report, key))
		json_object_set_new(import->report, key, json_array());
	json_array_append_new(json_object_get(import->report, key), json_text(text));
}

static bool holds_text(const uint8_t *data, size_t size, const char *text)
{
	return memmem(data, size, text, strlen(text));
}

/* The archive's list of files tells TorchScript and Stable-Baselines3 from a plain checkpoint. */
static void refuse_pickle(const char *path, const uint8_t *data, size_t size)
{
	char *quoted __autofree = json_spell(json_text(path));
	char *load __autofree = NULL;

	if (holds_text(data, size, "/constants.pkl"))
		load = xasprintf("torch.jit.load(%s, map_location=\"cpu\").state_dict()", quoted);
	else if (holds_text(data, size, "_stable_baselines3_version"))
		load = xasprintf(
			"torch.load(io.BytesIO(zipfile.ZipFile(%s).read(\"policy.pth\")), map_location=\"cpu\", weights_only=True)",
			quoted);
	else
		load = xasprintf("torch.load(%s, map_location=\"cpu\", weights_only=True)", quoted);
	hrpinn_error_set(
		EINVAL,
		"found a pickle, which can run code when it is loaded; convert its tensors in Python:\n"
		"  import io, zipfile, torch; from safetensors.torch import save_file; "
		"flat = lambda p, v: [x for k in v if \"optim\" not in str(k) for x in flat(f\"{p}{k}.\", v[k])] if isinstance(v, dict) "
		"else [(p[:-1], v.detach().clone().contiguous())] if torch.is_tensor(v) else []\n"
		"  save_file(dict(flat(\"\", %s)), \"net.safetensors\")",
		load);
}

static struct model *parse_safetensors(struct import *import, const uint8_t *data, size_t size)
{
	struct model *model = NULL;
	struct safetensors file;

	if (!safetensors_parse(&file, data, size))
		model = safetensors_text(&file, NATIVE_VERSION_KEY) ?
				native_read(&file) :
				state_dict_import(import, &file);
	safetensors_release(&file);
	return model;
}

struct model *import_parse(struct import *import, const uint8_t *data, size_t size)
{
	enum file_kind kind = file_kind_of(data, size);
	struct model *model = NULL;

	import->library = NULL;
	import->defaults = 0;
	import->questions = 0;
	if (kind != FILE_ONNX && kind != FILE_PICKLE &&
	    (import->options->inputs || import->options->outputs))
		hrpinn_error_set(
			EINVAL,
			"--inputs and --outputs choose tensors of an ONNX graph; --part chooses within a state dict");
	else if (kind == FILE_ONNX && (import->options->part || import->options->order))
		hrpinn_error_set(
			EINVAL,
			"--part and --order are for state dicts; --outputs chooses within an ONNX graph");
	else if (kind == FILE_SAFETENSORS)
		model = parse_safetensors(import, data, size);
	else if (kind == FILE_ONNX)
		model = onnx_import(import, data, size);
	else if (kind == FILE_KHRP)
		model = khrp_read(data, size);
	else if (kind == FILE_PICKLE)
		refuse_pickle(import->path, data, size);
	else
		hrpinn_error_set(EINVAL,
				 "%s; expected a network in safetensors, ONNX or .khrp format",
				 size ? "the format is unknown" : "the file is empty");
	if (model && import->library)
		model_round(model);
	if (model && model_check_ports(model)) {
		model_free(model);
		model = NULL;
	}
	if (!model)
		hrpinn_error_prefix("%s", import->path);
	return model;
}
