/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The values of the vector ops on floats, each as
 *
 *	value_NAME(float *y, const float *x, const void *data, const struct shape *op)
 */
#ifndef HRPINN_VALUES_NETWORK_H
#define HRPINN_VALUES_NETWORK_H

#include "curves.h"
#include "dense.h"
#include "elements.h"

#endif /* HRPINN_VALUES_NETWORK_H */
