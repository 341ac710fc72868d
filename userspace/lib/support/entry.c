// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/entry.h"

static __thread struct entry *innermost;

void entry_begin(struct entry *entry)
{
	entry->outer = innermost;
	entry->callers_locale = uselocale(c_locale());
	innermost = entry;
}

void entry_end(struct entry *entry)
{
	innermost = entry->outer;
	uselocale(entry->callers_locale);
}

void *must_have(void *memory)
{
	if (memory)
		return memory;
	if (!innermost)
		abort();
	hrpinn_error_set(ENOMEM, "out of memory");
	_longjmp(innermost->landing, 1);
}
