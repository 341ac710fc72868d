// SPDX-License-Identifier: GPL-2.0 OR MIT
/* State dicts and ONNX graphs: whatever is imported is then evaluated. */
#include "model/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const int arity[] = { 2, 3 };
	static const struct import_hints hints[] = {
		{},
		{ .activations = 1, .activation = { ACT_TANH }, .has_base = true },
		{ .activations = 2, .arities = 2, .arity = arity, .order = "0,2" },
	};

	for (size_t h = 0; h < ARRAY_SIZE(hints); h++) {
		/* No file can lie beside this path. */
		struct import import = { .hints = &hints[h], .path = "/dev/null/fuzz" };
		struct model *model = import_parse(&import, data, size);

		if (model && model->net) {
			double *tape __autofree = NEW(double, net_tape_size(model->net));
			double x[NET_MAX_WIDTH] = { 0.3, -7 }, y[NET_MAX_WIDTH];

			model_network(model, x, y, tape);
		}
		model_free(model);
	}
	return 0;
}
