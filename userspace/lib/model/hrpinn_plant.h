/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* libhrpinn-model: what a model's description was made from. */
#ifndef HRPINN_PUBLIC_PLANT_H
#define HRPINN_PUBLIC_PLANT_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The path of each file that the description read a table from, counted from 0, and then NULL. The
 * model owns it. A program that writes tables can so keep from replacing one of these.
 */
const char *hrpinn_model_table_file(const struct hrpinn_model *model, unsigned int index);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_PUBLIC_PLANT_H */
