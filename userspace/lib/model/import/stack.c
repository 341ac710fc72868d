// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns a state dict's modules, with their activations, into layers. */
#include "model/import/draft.h"

struct stack {
	struct import *import;
	struct draft *draft;
	int drafts, values, width; /* of the last module */
	int groups; /* of the norms whose names do not tell; 0 until that is known */
	bool open; /* the last draft is a Linear's, and has no activation yet */
};

/* Takes over @draft. It reads the values from @first on, or the last module's if that is negative. */
static struct draft *push(struct stack *stack, struct draft *draft, int first)
{
	struct draft *top = APPEND(stack->draft, stack->drafts);

	*top = *draft;
	*draft = (struct draft){};
	top->layer.source = NEW(int, top->layer.in);
	for (int i = 0; i < top->layer.in; i++)
		top->layer.source[i] = (first < 0 ? stack->values - stack->width : first) + i;
	stack->values += top->layer.out;
	stack->width = top->layer.out;
	stack->open = false;
	return top;
}

static int activate(struct stack *stack, enum activation activation)
{
	const struct hrpinn_numbers *slope = &stack->import->options->slope;
	struct draft alone = {};
	struct layer *layer;

	if (!activation)
		return 0;
	if (!stack->open && draft_start_diagonal(&alone, stack->width)) {
		draft_release(&alone);
		return -EINVAL;
	}
	layer = stack->open ? &stack->draft[stack->drafts - 1].layer :
			      &push(stack, &alone, -1)->layer;
	layer->activation = activation;
	layer->slope = slope->count ? *slope->value : activation_usual_slope(activation);
	if (!slope->count && layer->slope != 0)
		stack->import->defaults |= activation == ACT_ELU ? IMPORT_USUAL_ALPHA :
								   IMPORT_USUAL_SLOPE;
	stack->open = false;
	return 0;
}

/* A BatchNorm right after a Linear only changes that one's weights. */
static void fold(struct draft *linear, const struct draft *norm)
{
	size_t count = linear->layer.count;

	linear->layer.has_bias = true;
	layer_lay_out(&linear->layer);
	linear->weight = xreallocarray(linear->weight, linear->layer.count, sizeof(double));
	memset(linear->weight + count, 0, (linear->layer.count - count) * sizeof(double));
	for (int j = 0; j < linear->layer.out; j++)
		draft_rescale(linear, j, norm->weight[norm->layer.extra + j],
			      norm->weight[norm->layer.bias + j]);
}

static bool is_named_layer_norm(const struct module *module)
{
	const char *dot = memrchr(module->stem, '.', module_name_length(module));
	const char *name = dot ? dot + 1 : module->stem;

	return !strncasecmp(name, "ln", 2) || strcasestr(name, "_ln") ||
	       strcasestr(module->stem, "layernorm") || strcasestr(module->stem, "layer_norm");
}

/* A GroupNorm has the same tensors as a LayerNorm, which is a GroupNorm of one group. */
static int count_groups(struct stack *stack, const struct module *module)
{
	int width = module->draft->layer.in, divisor[NET_MAX_WIDTH], divisors = 0, answer;

	if (is_named_layer_norm(module))
		return 1;
	if (stack->groups)
		return stack->groups;
	for (int groups = 1; groups == 1 || 2 * groups <= width; groups++)
		if (width % groups == 0)
			divisor[divisors++] = groups;
	answer = import_ask(
		stack->import, divisors,
		"module \"%.*s\" may be a LayerNorm or a GroupNorm: give --norm-groups, which is 1 for a LayerNorm",
		module_name_length(module), module->stem);
	if (answer < 0)
		return answer;
	stack->groups = divisor[answer];
	import_remark(stack->import, "settled_by_check", "norms have %d group%s", stack->groups,
		      answer ? "s" : "");
	return stack->groups;
}

static int push_norm(struct stack *stack, const struct module *module)
{
	const struct draft *whole = module->draft;
	int groups = count_groups(stack, module), width = whole->layer.in,
	    first = stack->values - width;

	if (groups < 0)
		return groups;
	if (width % groups)
		return fail(EINVAL, "the %d values of module \"%.*s\" do not make %d groups", width,
			    module_name_length(module), module->stem, groups);
	for (int start = 0, each = width / groups; start < width; start += each) {
		struct draft part = { .layer = { whole->layer.kind, each, each, .has_bias = true,
						 .epsilon = whole->layer.epsilon } };

		if (draft_start(&part))
			return -EINVAL;
		memcpy(part.weight + part.layer.bias, whole->weight + whole->layer.bias + start,
		       each * sizeof(double));
		memcpy(part.weight + part.layer.extra, whole->weight + whole->layer.extra + start,
		       each * sizeof(double));
		push(stack, &part, first + start);
	}
	stack->width = width;
	return 0;
}

static int push_module(struct stack *stack, struct module *module)
{
	enum role role = module->library->role;

	if (module->draft->layer.in != stack->width)
		return fail(EINVAL,
			    "module \"%.*s\" has %d inputs, but the one before it has %d outputs",
			    module_name_length(module), module->stem, module->draft->layer.in,
			    stack->width);
	if (role == ROLE_NORM)
		return push_norm(stack, module);
	if (role == ROLE_BATCH_NORM && stack->open) {
		fold(&stack->draft[stack->drafts - 1], module->draft);
		return 0;
	}
	for (int d = 0; d < module->drafts; d++)
		push(stack, &module->draft[d], -1);
	stack->open = role == ROLE_LINEAR;
	return 0;
}

struct net *modules_stack(struct import *import, struct module *module, int count,
			  enum activation first)
{
	const int in = module->draft->layer.in;
	struct stack stack = { import, .values = in, .width = in,
			       .groups = draft_size(import->options->norm_groups) };
	int ret = activate(&stack, first), result[NET_MAX_WIDTH];
	struct net *net = NULL;

	for (int m = 0; !ret && m < count; m++)
		ret = push_module(&stack, &module[m]) ?: activate(&stack, module[m].activation);
	for (int j = 0; j < stack.width; j++)
		result[j] = stack.values - stack.width + j;
	if (!ret)
		net = drafts_assemble(stack.draft, stack.drafts,
				      &(struct wiring){
					      .in = in, .out = stack.width, .result = result });
	while (stack.drafts--)
		draft_release(&stack.draft[stack.drafts]);
	free(stack.draft);
	return net;
}
