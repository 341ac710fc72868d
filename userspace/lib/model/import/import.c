// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/format/format.h"
#include "model/import/draft.h"

static void refuse_pickle(const char *path)
{
	char *quoted __autofree = json_spell(json_text(path));

	hrpinn_error_set(
		EINVAL,
		"found a pickle, which can run code when it is loaded; convert its state dict in Python:\n"
		"  import torch; from safetensors.torch import save_file\n"
		"  save_file({k: v.contiguous() for k, v in torch.load(%s, map_location=\"cpu\", weights_only=True).items()}, \"net.safetensors\")",
		quoted);
}

static struct model *bare(struct net *net)
{
	if (!net)
		return NULL;
	net_round(net);
	return model_create(NULL, net);
}

static struct model *parse_safetensors(struct import *import, const uint8_t *data, size_t size)
{
	struct model *model = NULL;
	struct safetensors file;

	if (!safetensors_parse(&file, data, size))
		model = safetensors_text(&file, NATIVE_VERSION_KEY) ?
				native_read(&file) :
				bare(state_dict_import(import, &file));
	safetensors_release(&file);
	return model;
}

struct model *import_parse(struct import *import, const uint8_t *data, size_t size)
{
	struct model *model = NULL;

	import->library = NULL;
	switch (file_kind_of(data, size)) {
	case FILE_SAFETENSORS:
		model = parse_safetensors(import, data, size);
		break;
	case FILE_ONNX:
		model = bare(onnx_import(import, data, size));
		break;
	case FILE_KHRP:
		model = khrp_read(data, size);
		break;
	case FILE_PICKLE:
		refuse_pickle(import->path);
		break;
	default:
		hrpinn_error_set(EINVAL,
				 "%s; expected a network in safetensors, ONNX or .khrp format",
				 size ? "the format is unknown" : "the file is empty");
	}
	if (!model)
		hrpinn_error_prefix("%s", import->path);
	return model;
}
