/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Evaluates the tensors of an ONNX graph on demand, so that what no output needs is never run. */
#ifndef HRPINN_ONNX_GRAPH_H
#define HRPINN_ONNX_GRAPH_H

#include "model/import/onnx_call.h"
#include "support/encode.h"

/* What is shared by a graph and the functions and branches within it. */
struct walk {
	struct run run;
	const Onnx__ModelProto *model;
	ProtobufCAllocator *allocator;
	size_t steps;
	int depth, nesting;
};

struct symbol {
	const struct array *value; /* NULL until it is asked for */
	const Onnx__TensorProto *initializer;
	size_t node; /* 1 + the one that makes it, or 0 */
	bool running, read;
};

/* The names of one graph, or of one call of a function. */
struct scope {
	struct walk *walk;
	struct scope *outer; /* that of a branch's node */
	const struct call *caller; /* a function's, with the attributes that it passes */
	const Onnx__FunctionProto *function;
	int64_t opset;
	Onnx__NodeProto *const *node;
	json_t *index; /* into @symbol */
	struct symbol *symbol;
	size_t symbols;
};

/* Set @scope->walk and zero the rest first. Release it after a failure too. */
int scope_enter_model(struct scope *scope);
void scope_release(struct scope *scope);
/* NULL if there is none. */
struct symbol *scope_find(const struct scope *scope, const char *name);
int scope_define(struct scope *scope, const char *name, struct symbol symbol);
/* NULL and a message that names the node at fault. */
const struct array *scope_evaluate(struct scope *scope, const char *name);

/* For an operator of a kind of network that is never imported: words to precede "not supported". */
const char *onnx_family(const char *type);

#endif /* HRPINN_ONNX_GRAPH_H */
