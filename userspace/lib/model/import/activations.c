// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A state dict has no trace of its activations but the gaps that they leave in a Sequential's numbers. */
#include "model/import/draft.h"

static bool is_linear(const struct module *module)
{
	return module->library->role == ROLE_LINEAR;
}

/* The places without tensors between @module and the next one, before @end; -1 if that is unknown. */
static long gap_after(const struct module *module, const struct module *end)
{
	return module + 1 < end ? modules_gap(module, module + 1) : -1;
}

/* One name stands for every Linear but the last, so each must have a place after it for that. */
static int check_places(const struct module *first, const struct module *end)
{
	const struct module *tight = NULL;
	bool spaced = false;

	for (const struct module *module = first; module + 1 < end; module++) {
		long gap = is_linear(module) ? gap_after(module, end) : -1;

		if (!gap && module_is_norm(module + 1))
			gap = module + 2 < end ? gap_after(module + 1, end) : 0;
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

/* Whether the activation of the Linear @module comes after the norm that follows it. */
static int comes_after_norm(struct import *import, const struct module *module,
			    const struct module *end)
{
	int answer;

	if (import->after_norm >= 0)
		return import->after_norm;
	if (!gap_after(module, end) || !gap_after(module + 1, end))
		return !gap_after(module, end);
	answer = import_ask(
		import, 2,
		"the file does not say whether the activation comes before or after the norm \"%.*s\": say it with --activation-place",
		module_name_length(module + 1), module[1].stem);
	if (answer >= 0)
		import_remark(import, "settled_by_check", "the activation comes %s \"%.*s\"",
			      answer ? "before" : "after", module_name_length(module + 1),
			      module[1].stem);
	return answer < 0 ? answer : !answer;
}

static int check_count(const struct import *import, int linears, int hidden)
{
	if (!linears && (import->activations > 1 || (import->activations && import->activation[0])))
		return fail(
			EINVAL,
			"--activation is for Linear modules, and the file has none; --base-path sets a KAN's base activation");
	if (linears && !import->activations)
		return fail(
			EINVAL,
			"a state dict does not name its activation: give --activation, such as relu, tanh, elu or none");
	if (import->activations > 1 && import->activations != hidden &&
	    import->activations != linears)
		return fail(
			EINVAL,
			"--activation has %d names; expected one, or one for each of the %d Linear modules, where the last may be left out",
			import->activations, linears);
	return 0;
}

static int follow_linears(struct import *import, struct module *first, const struct module *end)
{
	int linears = 0, next = 0;

	for (const struct module *module = first; module < end; module++)
		linears += is_linear(module);
	if (check_count(import, linears, linears - is_linear(end - 1)) ||
	    (import->activations == 1 && import->activation[0] && check_places(first, end)))
		return -EINVAL;
	for (struct module *module = first; module < end; module++) {
		enum activation activation;
		int after = 0;

		if (!is_linear(module) || (module + 1 == end && import->activations != linears))
			continue;
		activation = import->activation[import->activations > 1 ? next++ : 0];
		if (activation && module + 1 < end && module_is_norm(module + 1))
			after = comes_after_norm(import, module, end);
		if (after < 0)
			return after;
		module[after].activation = activation;
	}
	return 0;
}

/* A module without tensors may be a Dropout, which does nothing, or a Tanh, which does. */
static int check_gaps(const struct import *import, const struct module *first,
		      const struct module *end)
{
	for (const struct module *module = first; module < end && !import->options->order; module++)
		if (!is_linear(module) && gap_after(module, end) > 0 && !module->activation &&
		    !(module > first && module_is_norm(module) && module[-1].activation))
			return fail(
				EINVAL,
				"a module without tensors follows \"%.*s\"; if it leaves its input as it is, list the others with --order",
				module_name_length(module), module->stem);
	return 0;
}

/* Likewise, a Sequential whose numbers start at 1 may begin with a Flatten or with a Tanh. */
static int find_first(struct import *import, const struct module *first)
{
	const enum activation likely[] = { ACT_NONE, import->activation[0], ACT_TANH, ACT_RELU,
					   ACT_SIGMOID };
	int answer;

	if (import->input_activation >= 0 || module_place(first) <= 0)
		return MAX(import->input_activation, ACT_NONE);
	answer = import_ask(
		import, ARRAY_SIZE(likely),
		"a module without tensors comes before \"%.*s\": name it with --input-activation, which is none for a Flatten or a Dropout",
		module_name_length(first), first->stem);
	if (answer < 0)
		return answer;
	import_remark(import, "settled_by_check", "the activation of the inputs is %s",
		      all_activation_names[likely[answer]]);
	return (int)likely[answer];
}

int modules_activate(struct import *import, struct module *module, int count)
{
	return follow_linears(import, module, module + count)	  ?:
		       check_gaps(import, module, module + count) ?:
								    find_first(import, module);
}
