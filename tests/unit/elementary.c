// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The elementary functions in double precision. */
#include "tests/unit/support/accuracy.h"
