// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Buffers of means and deviations. A state dict does not say whether forward() normalises the
 * inputs with them, restores the outputs, or never reads them.
 */
#include <math.h>

#include "model/import/draft.h"

static int scale_ports(struct port *port, int count, const struct statistics *of)
{
	const char *last = strrchr(of->spread->name, '.') ?: of->spread->name;
	const struct tensor *both[] = { of->mean, of->spread };

	for (int k = 0; k < 2; k++) {
		if (tensor_expect(both[k], both[k]->shape))
			return -EINVAL;
		if (shape_count(&both[k]->shape) != 1 &&
		    shape_count(&both[k]->shape) != (size_t)count)
			return fail(EINVAL,
				    "tensor %s has the shape %s; expected one number, or %d",
				    both[k]->name, shape_spell(&both[k]->shape).text, count);
	}
	for (int i = 0; i < count; i++) {
		double spread = tensor_value(of->spread, i % shape_count(&of->spread->shape)) +
				of->epsilon;

		port[i].offset = tensor_value(of->mean, i % shape_count(&of->mean->shape));
		port[i].scale = strstr(last, "var") ? sqrt(spread) : spread;
	}
	return 0;
}

/* @given is an option's "MEAN,DEVIATION[,EPSILON]", "none" or NULL. */
static int find_named(const struct safetensors *file, const char *given, struct statistics *pair)
{
	char *copy __autofree = xstrdup(given ?: "none"), *rest = copy;

	if (!strcmp(copy, "none"))
		return 0;
	pair->mean = safetensors_find(file, "", strsep(&rest, ","));
	if (pair->mean && !rest)
		return fail(EINVAL, "found \"%s\"; expected the names of a mean and a deviation",
			    given);
	pair->spread = pair->mean ? safetensors_find(file, "", strsep(&rest, ",")) : NULL;
	if (!pair->spread)
		return -EINVAL;
	if (rest && !parse_number(rest, &pair->epsilon))
		return fail(EINVAL, "found \"%s\"; expected a number to add to the deviation",
			    rest);
	return 0;
}

/* The tensor that has @word in place of the @length letters at @at in @name, now marked as used. */
static struct tensor *sibling(const struct safetensors *file, const char *name, const char *at,
			      size_t length, const char *word)
{
	char *stem __autofree = xasprintf("%.*s%s", (int)(at - name), name, word);

	return safetensors_find(file, stem, at + length);
}

/* The spread that goes with @mean, if that is a mean and no BatchNorm's. */
static struct tensor *find_spread(const struct safetensors *file, const struct tensor *mean)
{
	static const char *const words[] = { "std", "sigma", "scale", "var", "variance" };
	const char *dot = strrchr(mean->name, '.'), *last = dot ? dot + 1 : mean->name;
	const char *at = strstr(last, "mean") ?: strstr(last, "mu");
	struct tensor *spread = NULL;

	if (!at || sibling(file, mean->name, last, strlen(last), "num_batches_tracked"))
		return NULL;
	for (size_t k = ARRAY_SIZE(words); k--;)
		spread = sibling(file, mean->name, at, at[1] == 'e' ? 4 : 2, words[k]) ?: spread;
	if (spread)
		sibling(file, mean->name, last, strlen(last), "count");
	return spread;
}

/* Each side takes one pair at most. The epsilons are those of common libraries. */
static int guess(struct import *import, struct statistics *pair, struct model *model, bool *taken)
{
	static const double epsilons[] = { 0, 1e-8, 1e-6, 1e-5, 1e-4, 1e-2 };
	static const char *const uses[] = { "normalise the inputs", "restore the outputs",
					    "are not used" };
	int side = import_ask(
		import, ARRAY_SIZE(uses),
		"the file does not say what %s and %s do: name them with --input-statistics or --output-statistics",
		pair->mean->name, pair->spread->name);
	int added = side == 0 ? import_ask(import, ARRAY_SIZE(epsilons),
					   "the file leaves too much open") :
				0;

	if (side < 0 || added < 0)
		return -EINVAL;
	pair->epsilon = epsilons[added];
	import_remark(import, "settled_by_check", "%s and %s + %g %s", pair->mean->name,
		      pair->spread->name, pair->epsilon, uses[side]);
	if (side == 2)
		return 0;
	if (taken[side])
		return fail(EINVAL, "two pairs of buffers cannot both %s", uses[side]);
	taken[side] = true;
	return side ? scale_ports(model->out, model->net->out, pair) :
		      scale_ports(model->in, model->net->in, pair);
}

int buffers_find(const struct import *import, const struct safetensors *file,
		 struct buffers *buffers)
{
	const struct hrpinn_import_options *options = import->options;

	buffers->named = options->input_statistics || options->output_statistics;
	for (struct tensor *mean = file->tensor; mean < file->tensor + file->count; mean++) {
		struct statistics pair = { mean,
					   .spread = mean->used ? NULL : find_spread(file, mean) };

		mean->used |= !!pair.spread;
		if (!pair.spread || buffers->named)
			continue;
		if (buffers->pairs == MAX_STATISTICS)
			return fail(
				EINVAL,
				"the file has many means; name the one that counts with --input-statistics");
		buffers->pair[buffers->pairs++] = pair;
	}
	return find_named(file, options->input_statistics, &buffers->pair[0]) ?:
		       find_named(file, options->output_statistics, &buffers->pair[1]);
}

int buffers_apply(struct import *import, struct buffers *buffers, struct model *model)
{
	struct statistics *pair = buffers->pair;
	bool taken[2] = {};

	for (int k = 0; k < buffers->pairs; k++)
		if (guess(import, &pair[k], model, taken))
			return -EINVAL;
	if (buffers->named && pair[0].mean && scale_ports(model->in, model->net->in, &pair[0]))
		return -EINVAL;
	return buffers->named && pair[1].mean ? scale_ports(model->out, model->net->out, &pair[1]) :
						0;
}
