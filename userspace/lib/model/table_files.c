// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/hrpinn_plant.h"
#include "model/public.h"

const char *hrpinn_model_table_file(const struct hrpinn_model *model, unsigned int index)
{
	const struct plant *plant = model->model->plant;

	return plant && index < (unsigned int)plant->files ? plant->file[index] : NULL;
}
