/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a public function of a library sets up for the code below it. */
#ifndef HRPINN_ENTRY_H
#define HRPINN_ENTRY_H

#include <locale.h>
#include <setjmp.h>

#include "support/base.h"

struct entry {
	jmp_buf landing;
	struct entry *outer;
	locale_t callers_locale;
};

void entry_begin(struct entry *entry);
void entry_end(struct entry *entry);

/* No variable is read after the jump, except the entry, which lives in memory. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

/*
 * Opens a function. Until it returns, this thread is in the C locale, and if NEW() or its kin find
 * no memory the function returns @failure, with ENOMEM and a message. What it had allocated by then
 * is lost, so sizes that a caller chooses are bounded first. A thread with no entry aborts instead,
 * and the jump must not leave a parallel region: allocate before one, or in a function that has an
 * entry of its own.
 */
#define LIBRARY_ENTRY(failure)                                   \
	struct entry entry_ __attribute__((cleanup(entry_end))); \
	entry_begin(&entry_);                                    \
	if (_setjmp(entry_.landing))                             \
	return failure

#endif /* HRPINN_ENTRY_H */
