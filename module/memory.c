// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/cred.h>
#include <linux/err.h>
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../uapi/hrpinn_program.h"
#include "memory.h"

static unsigned int memory_limit_mb = 256;
module_param(memory_limit_mb, uint, 0644);
MODULE_PARM_DESC(memory_limit_mb, "Memory that each user may hold, in MiB (default 256)");

/* Exists while its user holds any memory. */
struct hrpinn_account {
	struct list_head node;
	kuid_t user;
	size_t used;
};

/* Stored just before the memory that hrpinn_alloc() returns. */
struct block {
	void *base;
	struct hrpinn_charge charge;
};

static LIST_HEAD(accounts);
static DEFINE_MUTEX(accounts_lock);

static struct hrpinn_account *account_of(kuid_t user)
{
	struct hrpinn_account *account;

	lockdep_assert_held(&accounts_lock);
	list_for_each_entry(account, &accounts, node) {
		if (uid_eq(account->user, user))
			return account;
	}

	account = kzalloc(sizeof(*account), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (account) {
		account->user = user;
		list_add(&account->node, &accounts);
	}
	return account;
}

static void account_drop_if_empty(struct hrpinn_account *account)
{
	if (account->used)
		return;
	list_del(&account->node);
	kfree(account);
}

int hrpinn_charge(struct hrpinn_charge *charge, size_t size)
{
	size_t limit = (size_t)READ_ONCE(memory_limit_mb) * SZ_1M;
	struct hrpinn_account *account;
	int ret = 0;

	*charge = (struct hrpinn_charge){};
	if (!size)
		return 0;

	mutex_lock(&accounts_lock);
	account = account_of(current_euid());
	if (!account) {
		ret = -ENOMEM;
	} else if (size > limit || account->used > limit - size) {
		account_drop_if_empty(account);
		ret = -EDQUOT;
	} else {
		account->used += size;
		*charge = (struct hrpinn_charge){ account, size };
	}
	mutex_unlock(&accounts_lock);
	return ret;
}

void hrpinn_uncharge(struct hrpinn_charge *charge)
{
	if (!charge->account)
		return;

	mutex_lock(&accounts_lock);
	charge->account->used -= charge->size;
	account_drop_if_empty(charge->account);
	mutex_unlock(&accounts_lock);
	*charge = (struct hrpinn_charge){};
}

/* The most that kvzalloc() takes for a request. */
static size_t footprint(size_t size)
{
	return size <= KMALLOC_MAX_SIZE ? roundup_pow_of_two(size) : PAGE_ALIGN(size);
}

void *hrpinn_alloc(size_t size)
{
	struct block block, *memory;
	int ret;

	if (size > SZ_1G)
		return ERR_PTR(-EDQUOT);
	size += sizeof(block) + HRPINN_PROGRAM_ALIGN;

	ret = hrpinn_charge(&block.charge, footprint(size));
	if (ret)
		return ERR_PTR(ret);
	block.base = kvzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!block.base) {
		hrpinn_uncharge(&block.charge);
		return ERR_PTR(-ENOMEM);
	}

	memory = PTR_ALIGN(block.base + sizeof(block), HRPINN_PROGRAM_ALIGN);
	memory[-1] = block;
	return memory;
}

void hrpinn_free(void *memory)
{
	struct block block;

	if (!memory)
		return;
	block = ((struct block *)memory)[-1];
	kvfree(block.base);
	hrpinn_uncharge(&block.charge);
}
