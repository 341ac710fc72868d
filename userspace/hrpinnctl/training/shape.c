// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/training/shape.h"

struct hrpinn_network_options shape_network(struct shape_options *options)
{
	if (options->widths.count > SHAPE_MAX_WIDTHS)
		cli_usage_error("--widths: found %d layers, which is too many",
				options->widths.count);
	for (int i = 0; i < options->widths.count; i++) {
		double width = options->widths.value[i];

		if (width < 1 || width > UINT32_MAX || width != floor(width))
			cli_usage_error("--widths: found %g, expected a number of units", width);
		options->whole_widths[i] = (uint32_t)width;
	}
	return (struct hrpinn_network_options){
		.architecture = options->architecture < 0 ?
					NULL :
					hrpinn_architectures()[options->architecture],
		.activation = options->activation ? hrpinn_activations()[options->activation] :
						    NULL,
		.widths = options->whole_widths,
		.width_count = options->widths.count,
		.grid = options->grid,
		.order = options->order,
	};
}
