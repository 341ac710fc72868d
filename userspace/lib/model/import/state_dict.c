// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the modules of a state dict, orders them, and puts activations between them. */
#include "model/import/draft.h"

struct modules {
	struct module module[NET_MAX_LAYERS];
	int count;
};

/* The length of the module's stem if @tensor is @library's key, or -1. */
static int key_at(const struct tensor *tensor, const struct library *library)
{
	int at = (int)strlen(tensor->name) - (int)strlen(library->key);

	if (tensor->used || tensor->shape.rank != library->rank || at < 0 ||
	    strcmp(tensor->name + at, library->key) != 0 || (at && tensor->name[at - 1] != '.'))
		return -1;
	return at;
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct tensor *)a)->name, ((const struct tensor *)b)->name);
}

static int read_library(struct state_dict *dict, const struct library *library, struct modules *all)
{
	const struct safetensors *file = dict->file;

	for (struct tensor *key = file->tensor; key < file->tensor + file->count; key++) {
		struct module *module = &all->module[all->count];
		int at = key_at(key, library);

		if (at < 0)
			continue;
		if (all->count == NET_MAX_LAYERS)
			return fail(EFBIG, "the file has more than %d modules", NET_MAX_LAYERS);
		all->count++;
		*module = (struct module){ xasprintf("%.*s", at, key->name), library, .drafts = 1 };
		key->used = true;
		if (key->type >= TENSOR_U8)
			return fail(EINVAL,
				    "tensor %s has the type %s; expected F16, BF16, F32 or F64",
				    key->name, tensor_type_names[key->type]);
		if (tensor_expect(key, key->shape) || library->read(dict, module, key))
			return fail_in(-EINVAL, "%s module \"%.*s\"", library->name,
				       module_name_length(module), module->stem);
		dict->import->library = dict->import->library ?: library->name;
	}
	return 0;
}

static bool is_linear(const struct module *module)
{
	return module->draft->layer.kind == LAYER_DENSE;
}

/* One name stands for every Linear but the last, so each must have a place after it for that. */
static int check_places(const struct modules *all)
{
	const struct module *tight = NULL;
	bool spaced = false;

	for (const struct module *module = all->module; module + 1 < all->module + all->count;
	     module++) {
		long gap = is_linear(module) ? modules_gap(module, module + 1) : -1;

		tight = gap ? tight : module;
		spaced |= gap > 0;
	}
	if (tight && spaced)
		return fail(
			EINVAL,
			"the Sequential has no activation after module \"%.*s\", but has after others; give --activation a name for each Linear",
			module_name_length(tight), tight->stem);
	return 0;
}

static int activate(struct import *import, struct module *module, bool last,
		    enum activation activation)
{
	const struct import_hints *hints = import->hints;

	if (activation && !last && module[1].draft->layer.kind == LAYER_NORM)
		return fail(
			EINVAL,
			"module \"%.*s\" is a LayerNorm beside an activation, which is not supported",
			module_name_length(module + 1), module[1].stem);
	module->draft->layer.activation = activation;
	module->draft->layer.slope = hints->has_slope ? hints->slope : NET_USUAL_SLOPE;
	if (activation == ACT_LEAKY_RELU && !hints->has_slope)
		import->defaults |= IMPORT_USUAL_SLOPE;
	return 0;
}

static int set_activations(struct import *import, struct modules *all)
{
	const struct import_hints *hints = import->hints;
	int linears = 0, hidden, next = 0, ret = 0;

	for (int m = 0; m < all->count; m++)
		linears += is_linear(&all->module[m]);
	hidden = linears - is_linear(&all->module[all->count - 1]);
	if (!linears && (hints->activations > 1 || hints->activation[0]))
		return fail(
			EINVAL,
			"--activation is for Linear modules, and the file has none; --base-path sets a KAN's base activation");
	if (linears && !hints->activations)
		return fail(
			EINVAL,
			"a state dict does not name its activation: give --activation relu, leaky_relu, tanh, sigmoid, silu or none");
	if (hints->activations > 1 && hints->activations != hidden && hints->activations != linears)
		return fail(
			EINVAL,
			"--activation has %d names; expected one, or one for each of the %d Linear modules, where the last may be left out",
			hints->activations, linears);
	if (hints->activations == 1 && hints->activation[0])
		ret = check_places(all);
	for (int m = 0; !ret && m < all->count; m++) {
		bool last = m + 1 == all->count;

		if (is_linear(&all->module[m]) && (!last || hints->activations == linears))
			ret = activate(import, &all->module[m], last,
				       hints->activation[hints->activations > 1 ? next++ : 0]);
	}
	return ret;
}

/* A module without tensors may be a Dropout, which does nothing, or a Tanh, which does. */
static int check_gaps(const struct import_hints *hints, const struct modules *all)
{
	for (const struct module *module = all->module; module + 1 < all->module + all->count;
	     module++)
		if (!is_linear(module) && modules_gap(module, module + 1) > 0 && !hints->order)
			return fail(
				EINVAL,
				"a module without tensors follows \"%.*s\"; if it leaves its input as it is, list the others with --order",
				module_name_length(module), module->stem);
	return 0;
}

static int read_modules(struct import *import, const struct safetensors *file, struct modules *all)
{
	struct state_dict dict = { import, file, 0 };
	const struct import_hints *hints = import->hints;

	qsort(file->tensor, file->count, sizeof(*file->tensor), by_name);
	for (const struct library *library = libraries; library->name; library++)
		if (read_library(&dict, library, all))
			return -EINVAL;
	if (safetensors_check_used(
		    file,
		    "a Linear, a LayerNorm, or a layer of efficient-kan, pykan, ChebyKAN or FastKAN"))
		return -EINVAL;
	if (!all->count)
		return fail(EINVAL, "the file holds no tensors");
	if (hints->arities > 1 && hints->arities != dict.arities_used)
		return fail(
			EINVAL,
			"--mult-arity has %d numbers, but the file has room for %d product nodes",
			hints->arities, dict.arities_used);
	return modules_order(all->module, all->count, hints->order) ?:
		       set_activations(import, all)		    ?:
								      check_gaps(hints, all);
}

struct net *state_dict_import(struct import *import, const struct safetensors *file)
{
	struct modules *all __autofree = NEW(struct modules, 1);
	struct draft *draft __autofree = NULL;
	int ret = read_modules(import, file, all);
	size_t drafts = 0;
	struct net *net;

	for (int m = 0; m < all->count; m++) {
		for (int d = 0; d < all->module[m].drafts; d++)
			*APPEND(draft, drafts) = all->module[m].draft[d];
		free(all->module[m].stem);
	}
	net = ret ? NULL : drafts_assemble(draft, (int)drafts);
	while (drafts--)
		draft_release(&draft[drafts]);
	return net;
}
