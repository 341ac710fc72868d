// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the modules of a state dict, and has them ordered, activated and stacked. */
#include "model/import/draft.h"

#define LISTED 8 /* tensors that a report names */

struct modules {
	struct module module[MAX_MODULES];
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

/* Whether @name is or lies within one of the modules that @list names, if there is a list. */
static bool is_within(const char *list, const char *name)
{
	for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
		size_t length = strcspn(at, ",");

		if (!strncmp(name, at, length) && (name[length] == '.' || !name[length]))
			return true;
	}
	return !list;
}

static bool is_chosen(const struct hrpinn_import_options *options, const char *name)
{
	return is_within(options->part, name) && is_within(options->order, name);
}

static int read_library(struct state_dict *dict, const struct library *library, struct modules *all)
{
	const struct safetensors *file = dict->file;

	for (struct tensor *key = file->tensor; key < file->tensor + file->count; key++) {
		struct module *module = &all->module[all->count];
		int at = key_at(key, library);

		if (at < 0 || !is_chosen(dict->import->options, key->name))
			continue;
		if (all->count == MAX_MODULES)
			return fail(EFBIG, "the file has more than %d modules", MAX_MODULES);
		all->count++;
		*module = (struct module){ xasprintf("%.*s", at, key->name), library, .drafts = 1 };
		key->used = true;
		if (key->type >= TENSOR_U8 && library->rank)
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

/* Tensors outside the part that was chosen are no error. */
static int check_used(struct import *import, const struct safetensors *file)
{
	size_t left = 0;

	for (struct tensor *tensor = file->tensor; tensor < file->tensor + file->count; tensor++) {
		if (tensor->used || is_chosen(import->options, tensor->name))
			continue;
		tensor->used = true;
		if (++left <= LISTED)
			import_remark(import, "left_out", "%s", tensor->name);
	}
	if (left > LISTED)
		import_remark(import, "left_out", "and %zu more", left - LISTED);
	return safetensors_check_used(
		file,
		"a Linear, a norm, or a layer of efficient-kan, pykan, ChebyKAN or FastKAN; --part takes only some modules");
}

static int read_modules(struct import *import, const struct safetensors *file, struct modules *all)
{
	const struct hrpinn_import_options *options = import->options;
	struct state_dict dict = { import, file, 0 };

	qsort(file->tensor, file->count, sizeof(*file->tensor), by_name);
	for (const struct library *library = libraries; library->name; library++)
		if (read_library(&dict, library, all))
			return -EINVAL;
	if (!file->count)
		return fail(EINVAL, "the file holds no tensors");
	if (!all->count && (options->part || options->order))
		return fail(EINVAL, "no module has such a name; the file's tensors are %s to %s",
			    file->tensor->name, file->tensor[file->count - 1].name);
	if (options->arities.count > 1 && options->arities.count != dict.arities_used)
		return fail(
			EINVAL,
			"--mult-arity has %zu numbers, but the file has room for %zu product nodes",
			options->arities.count, dict.arities_used);
	return 0;
}

static struct model *build(struct import *import, const struct safetensors *file,
			   struct modules *all)
{
	struct buffers buffers = {};
	int first = read_modules(import, file, all)		 ?:
			    buffers_find(import, file, &buffers) ?:
			    check_used(import, file)		 ?:
			    !all->count ? fail(EINVAL, "the file holds no layers") :
		    modules_order(all->module, all->count, import->options->order) ?:
					  modules_activate(import, all->module, all->count);
	struct net *net = first < 0 ? NULL : modules_stack(import, all->module, all->count, first);
	struct model *model = net ? model_create(NULL, net) : NULL;

	if (model && buffers_apply(import, &buffers, model)) {
		model_free(model);
		return NULL;
	}
	return model;
}

struct model *state_dict_import(struct import *import, const struct safetensors *file)
{
	struct modules *all __autofree = NEW(struct modules, 1);
	struct model *model = build(import, file, all);

	for (int m = 0; m < all->count; m++) {
		for (int d = 0; d < all->module[m].drafts; d++)
			draft_release(&all->module[m].draft[d]);
		free(all->module[m].stem);
	}
	return model;
}
