/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The constants of an ONNX graph. */
#ifndef HRPINN_ONNX_TENSOR_H
#define HRPINN_ONNX_TENSOR_H

#include <onnx.pb-c.h>

#include "model/format/tensor.h"

struct constant {
	struct shape shape;
	size_t count;
	double *value; /* the caller frees it, after a failure too */
};

/* External data is read from a file in the directory of @path, and from nowhere else. */
int onnx_constant(struct constant *constant, const Onnx__TensorProto *proto, const char *path);

#endif /* HRPINN_ONNX_TENSOR_H */
