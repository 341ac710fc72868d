// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The options that can be judged without a file. Messages name them as hrpinnctl does. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "model/import/import.h"

/* Letter case and punctuation do not count, so that PyTorch's "LeakyReLU" is understood. */
static bool same_letters(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "-_ ");
		b += strspn(b, "-_ ");
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (!*a)
			return true;
	}
}

/* The place of @word among the first @count of @names, or -1 if it is NULL. */
static int parse_choice(const char *option, const char *word, const char *const *names, int count,
			int *choice)
{
	struct buffer list;
	int ret;

	for (*choice = count - 1; *choice >= 0; --*choice)
		if (word && same_letters(word, names[*choice]))
			return 0;
	if (!word)
		return 0;
	buffer_open(&list);
	for (int k = 0; k < count; k++)
		fprintf(list.stream, "%s%s", !k ? "" : k + 1 < count ? ", " : " or ", names[k]);
	buffer_close(&list);
	ret = fail(EINVAL, "--%s: found \"%s\", expected %s", option, word, list.data);
	free(list.data);
	return ret;
}

static int parse_activations(struct import *import)
{
	const char *list = import->options->activations;
	char *copy __autofree = list ? xstrdup(list) : NULL;
	int found;

	import->activations = 0;
	for (char *rest = copy; rest; import->activation[import->activations++] = found) {
		if (import->activations == NET_MAX_LAYERS)
			return fail(EINVAL, "--activation: expected at most %d names",
				    NET_MAX_LAYERS);
		if (parse_choice("activation", strsep(&rest, ","), all_activation_names,
				 ACTIVATIONS, &found))
			return -EINVAL;
	}
	return 0;
}

static int check_numbers(const struct hrpinn_import_options *options)
{
	for (size_t k = 0; k < options->arities.count; k++) {
		double arity = options->arities.value[k];

		if (!(arity >= 2 && arity <= NET_MAX_WIDTH) || arity != floor(arity))
			return fail(EINVAL,
				    "--mult-arity: found %g, expected a whole number from 2 to %d",
				    arity, NET_MAX_WIDTH);
	}
	if (options->slope.count > 1 || !(options->epsilon >= 0) || !(options->tolerance >= 0))
		return fail(EINVAL,
			    "expected one slope at most, and no negative epsilon or tolerance");
	if (options->no_scaling && (options->input_offset.count || options->input_scale.count ||
				    options->output_offset.count || options->output_scale.count))
		return fail(EINVAL, "--no-scaling contradicts an offset or a scale");
	if ((options->plant || options->plant_text) &&
	    (options->input_names || options->output_names))
		return fail(EINVAL,
			    "with --plant, the description names the network's inputs and outputs");
	return 0;
}

int import_prepare(struct import *import)
{
	static const char *const places[] = { "before-norm", "after-norm" };
	const struct hrpinn_import_options *options = import->options;

	if (check_numbers(options) || parse_activations(import) ||
	    parse_choice("input-activation", options->input_activation, all_activation_names,
			 ACTIVATIONS, &import->input_activation) ||
	    parse_choice("activation-place", options->activation_place, places, ARRAY_SIZE(places),
			 &import->after_norm))
		return -EINVAL;
	return parse_choice("base-path", options->base_path, base_path_names, BASE_LINEAR + 1,
			    &import->base);
}
