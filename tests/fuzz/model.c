// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Native models and .khrp files: whatever is read is evaluated, and survives being stored again. */
#include <string.h>

#include "model/format/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void store_again(const struct model *model)
{
	struct model *again;
	struct buffer file;

	native_write(model, buffer_open(&file));
	buffer_close(&file);
	again = model_parse(file.data, file.size, "again");
	if (!again || !again->net != !model->net)
		abort();
	model_free(again);
	free(file.data);

	khrp_write(model, buffer_open(&file));
	buffer_close(&file);
	free(file.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *terminated __autofree = xcalloc(size + 1, 1);
	struct model *model = model_parse(memcpy(terminated, data, size), size, "fuzz");

	if (model && model->net) {
		double *tape __autofree = NEW(double, net_tape_size(model->net));
		double x[NET_MAX_WIDTH] = { 0.3, -7 }, y[NET_MAX_WIDTH];

		model_network(model, x, y, tape);
	}
	if (model)
		store_again(model);
	model_free(model);
	return 0;
}
