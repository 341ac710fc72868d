// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/mutex.h>
#include <linux/slab.h>

#include "native.h"
#include "section.h"

struct offer {
	struct list_head list;
	struct module *owner;
	const struct native_code *code;
};

static LIST_HEAD(offers);
static DEFINE_MUTEX(offers_lock);

static int try_code(const struct native_code *code)
{
	void *memory = kvmalloc(hrpinn_trial_size(code) + HRPINN_PROGRAM_ALIGN, GFP_KERNEL);
	struct hrpinn_section section;
	struct hrpinn_trial *trial;
	bool agrees = true;

	if (!memory)
		return -ENOMEM;
	trial = hrpinn_trial_init(PTR_ALIGN(memory, HRPINN_PROGRAM_ALIGN), code);
	for (int step = 0; agrees && step < HRPINN_TRIAL_STEPS; step++) {
		hrpinn_section_enter(&section, false, false);
		agrees = hrpinn_trial_step(trial);
		hrpinn_section_end(&section, NULL, 0);
		cond_resched();
	}
	kvfree(memory);
	return agrees ? 0 : -EBADE;
}

/* Fails with -EPROTO for another version, and with -EBADE unless the code matches its program. */
int hrpinn_native_offer(struct module *owner, const struct native_code *code)
{
	struct hrpinn_verdict verdict;
	struct offer *offer;
	int ret;

	if (code->version != NATIVE_VERSION)
		return -EPROTO;
	ret = hrpinn_verify(code->image, code->size, &verdict) ? try_code(code) : -EBADE;
	if (ret)
		return ret;
	offer = kmalloc(sizeof(*offer), GFP_KERNEL);
	if (!offer)
		return -ENOMEM;
	offer->owner = owner;
	offer->code = code;
	mutex_lock(&offers_lock);
	list_add(&offer->list, &offers);
	mutex_unlock(&offers_lock);
	return 0;
}
EXPORT_SYMBOL_GPL(hrpinn_native_offer);

void hrpinn_native_withdraw(const struct native_code *code)
{
	struct offer *offer, *next;

	mutex_lock(&offers_lock);
	list_for_each_entry_safe(offer, next, &offers, list) {
		if (!code || offer->code == code) {
			list_del(&offer->list);
			kfree(offer);
		}
	}
	mutex_unlock(&offers_lock);
}
EXPORT_SYMBOL_GPL(hrpinn_native_withdraw);

const struct native_code *hrpinn_native_get(const struct hrpinn_header *program,
					    struct module **owner)
{
	const struct native_code *code = NULL;
	struct offer *offer;

	*owner = NULL;
	mutex_lock(&offers_lock);
	list_for_each_entry(offer, &offers, list) {
		if (offer->code->size == program->size &&
		    !memcmp(offer->code->image, program, program->size) &&
		    try_module_get(offer->owner)) {
			*owner = offer->owner;
			code = offer->code;
			break;
		}
	}
	mutex_unlock(&offers_lock);
	return code;
}
