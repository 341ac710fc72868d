/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef HRPINN_NATIVE_BUILD_H
#define HRPINN_NATIVE_BUILD_H

#include "model/hrpinn_native.h"
#include "module/engine/engine.h"

#define NATIVE_MODULE_PREFIX "hrpinn_n_"

/* FNV-1a, going on from an earlier @hash or from 0. */
uint64_t digest(uint64_t hash, const void *data, size_t size);

#endif /* HRPINN_NATIVE_BUILD_H */
