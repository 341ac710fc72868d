/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Memory that is charged to a user, both in the cgroup and against the module's cap. */
#ifndef HRPINN_MEMORY_H
#define HRPINN_MEMORY_H

#include <linux/types.h>

struct hrpinn_account;

/* Zeroed, it stands for nothing, and can be given back all the same. */
struct hrpinn_charge {
	struct hrpinn_account *account;
	size_t size;
};

/* Counts @size bytes against the calling user's cap; -EDQUOT past it. Both may sleep. */
int hrpinn_charge(struct hrpinn_charge *charge, size_t size);
void hrpinn_uncharge(struct hrpinn_charge *charge);

/* Charged, zeroed and aligned to HRPINN_PROGRAM_ALIGN; or an ERR_PTR(). Not for mapping. */
void *hrpinn_alloc(size_t size);
/* Accepts NULL. */
void hrpinn_free(void *memory);

#endif /* HRPINN_MEMORY_H */
