/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What an ONNX operator is given, and what it is written with. */
#ifndef HRPINN_ONNX_CALL_H
#define HRPINN_ONNX_CALL_H

#include <onnx.pb-c.h>

#include "model/format/tensor.h"
#include "model/import/sketch.h"

/* A tensor of the graph. It belongs to the run, and does not change once its operator is done. */
struct array {
	struct shape shape;
	size_t count;
	bool whole; /* of an integer or Boolean type */
	bool half; /* of a type of 16 bits */
	/* If each element is one smooth function of @origin's: its values at a few fixed points. */
	const struct array *origin, *shadow;
	int choices; /* comparisons in that function; between two, a stretch could hide from the points */
	struct element at[];
};

/* One evaluation of a model's graph. */
struct run {
	const char *path; /* external data lies beside it */
	struct sketch sketch;
	struct array **array;
	size_t arrays, work;
};

struct call {
	struct run *run;
	const struct onnx_operator *op;
	int64_t opset;
	const struct array **in; /* NULL for one that is left out */
	struct array **out;
	size_t inputs, outputs;
	const char **name; /* of each attribute, since a function may pass one under another */
	const Onnx__AttributeProto **attribute;
	size_t attributes;
	double alpha, beta;
};

/**
 * struct onnx_operator - how to run one
 * @name: as in the file
 * @least: inputs that it needs
 * @attributes: all that it may have, each between spaces. Any other is refused.
 * @run: sets the call's first output at least
 * @each: in place of @run: the result for one element of each input, after broadcasting
 * @activation: in place of both
 * @alpha: the default of that attribute
 * @beta: likewise
 * @smooth: it may be part of an activation that an exporter spelt out
 */
struct onnx_operator {
	const char *name;
	size_t least;
	const char *attributes;
	int (*run)(struct call *call);
	int (*each)(struct call *call, const struct element *x, struct element *y);
	enum activation activation;
	double alpha, beta;
	bool smooth;
};

#define OPERATOR(title, inputs, known, function) \
	{ .name = (title), .least = (inputs), .attributes = (known), .run = (function) }

/* Each ends in {}. */
extern const struct onnx_operator onnx_shape_operators[], onnx_element_operators[],
	onnx_layer_operators[], onnx_ml_operators[];

/* onnx_elements.c: runs an operator that has @each or @activation. */
int call_each(struct call *call);

/* onnx_call.c. These give NULL or fail with a message once the run has done too much. */
int run_spend(struct run *run, size_t work);
struct array *array_create(struct run *run, struct shape shape);
void run_release(struct run *run);
/* Elements of @source from @start on, @stride[d] apart along axis d of @shape. */
struct array *array_view(struct run *run, const struct array *source, struct shape shape,
			 int64_t start, const int64_t *stride);
struct array *array_reshape(struct run *run, const struct array *source, struct shape shape);
struct array *array_broadcast(struct run *run, const struct array *source, struct shape shape);
bool array_is_constant(const struct array *array);
/* The elements from one index to the next along each axis. */
void shape_strides(const struct shape *shape, int64_t *stride);
/* The product of the sizes from axis @first to just before @end. */
size_t shape_span(const struct shape *shape, int first, int end);
/* Widens @shape to hold @other too, by NumPy's rule. */
int shape_broadcast(struct shape *shape, const struct shape *other);

/* Makes @result, which may be NULL after a failure, the call's first output. */
int call_give(struct call *call, struct array *result);
const struct array *call_input(const struct call *call, size_t index);
const Onnx__AttributeProto *call_attribute(const struct call *call, const char *name);
double call_number(const struct call *call, const char *name, double otherwise);
bool call_text_is(const struct call *call, const char *name, const char *text, bool otherwise);
/* An axis below @rank, which ONNX counts from the end if negative; or a failure. */
int onnx_axis(double axis, int rank);

struct integers {
	bool given;
	int count;
	int64_t at[NET_MAX_WIDTH];
};

/* From the attribute @name or else from input @index, which must then be constant. */
int call_integers(const struct call *call, const char *name, size_t index, struct integers *list);
/* A bit for each axis in @list. */
int onnx_axes(const struct integers *list, int rank);

/* onnx_tensor.c. External data is read from a file beside the run's path, and from nowhere else. */
struct array *onnx_constant(struct run *run, const Onnx__TensorProto *proto);
bool onnx_type_is_real(int64_t type);

#endif /* HRPINN_ONNX_CALL_H */
