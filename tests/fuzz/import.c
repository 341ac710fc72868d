// SPDX-License-Identifier: GPL-2.0 OR MIT
/* State dicts and ONNX graphs: whatever is imported is then evaluated and differentiated. */
#include "model/hrpinn_import.h"
#include "model/public.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const double arity[] = { 2, 3 }, row[] = { 0.3, -7, 1, 2, 0.5, 1 };
	static const struct hrpinn_import_options options[] = {
		{},
		{ .activations = "tanh",
		  .base_path = "none",
		  .norm_groups = 2,
		  .input_statistics = "mean,std" },
		{ .activations = "elu,relu", .arities = { arity, 2 }, .order = "0,2" },
		{ .outputs = "y", .input_names = "v[3]" },
		{ .activations = "gelu",
		  .check_rows = row,
		  .check_count = 1,
		  .check_columns = 4,
		  .tolerance = 1 },
	};

	for (size_t k = 0; k < ARRAY_SIZE(options); k++) {
		char *report __autofree = NULL;
		/* No file can lie beside this path. */
		struct hrpinn_model *model = hrpinn_import_parse(data, size, "/dev/null/fuzz",
								 &options[k], &report, NULL);

		if (model) {
			double *tape __autofree = NEW(double, net_tape_size(model->model->net));
			double x[NET_MAX_WIDTH] = { 0.3, -7 }, y[NET_MAX_WIDTH];

			model_network(model->model, x, y, tape);
			net_backward(model->model->net, tape, y, x, NULL);
		}
		hrpinn_model_free(model);
	}
	return 0;
}
