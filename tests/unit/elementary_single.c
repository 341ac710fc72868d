// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The elementary functions as a microcontroller has them. */
#define HRPINN_SINGLE
#include "tests/unit/support/accuracy.h"
