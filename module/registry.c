// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/ctype.h>
#include <linux/err.h>
#include <linux/mutex.h>
#include <linux/string.h>

#include "registry.h"
#include "trace.h"

static LIST_HEAD(kept);
static DEFINE_MUTEX(kept_lock);

/* No such name needs quoting in a trace, a terminal or a shell, or reads as an option. */
static bool name_is_valid(const char *name)
{
	size_t i, length = strnlen(name, HRPINN_NAME_SIZE);

	if (!length || length == HRPINN_NAME_SIZE)
		return false;
	for (i = 0; i < length; i++) {
		if (isascii(name[i]) && isalnum(name[i]))
			continue;
		if (!strchr(i ? "_.+-" : "_", name[i]))
			return false;
	}
	return true;
}

static bool may_manage(const struct hrpinn_program *program)
{
	return uid_eq(program->owner, current_euid()) || capable(CAP_SYS_ADMIN);
}

static struct hrpinn_program *lookup(const char *name)
{
	struct hrpinn_program *program;

	lockdep_assert_held(&kept_lock);
	list_for_each_entry(program, &kept, kept) {
		if (!strcmp(program->name, name))
			return program;
	}
	return NULL;
}

static unsigned int count_others(kuid_t owner, const struct hrpinn_program *except)
{
	struct hrpinn_program *program;
	unsigned int count = 0;

	list_for_each_entry(program, &kept, kept)
		count += program != except && uid_eq(program->owner, owner);
	return count;
}

static void forget(struct hrpinn_program *program)
{
	lockdep_assert_held(&kept_lock);
	list_del_init(&program->kept);
	memset(program->name, 0, sizeof(program->name));
	hrpinn_program_put(program);
}

static int keep(struct hrpinn_program *program, const char *name, bool replace)
{
	struct hrpinn_program *old = lookup(name);

	if (!may_manage(program))
		return -EPERM;
	if (!list_empty(&program->kept))
		return -EBUSY;
	if (old && !replace)
		return -EEXIST;
	if (old && !may_manage(old))
		return -EPERM;
	if (count_others(program->owner, old) >= HRPINN_MAX_KEPT)
		return -ENOSPC;

	if (old)
		forget(old);
	strscpy_pad(program->name, name, sizeof(program->name));
	list_add_tail(&hrpinn_program_get(program)->kept, &kept);
	trace_hrpinn_keep(program);
	return 0;
}

int hrpinn_registry_keep(struct hrpinn_program *program, const char *name, bool replace)
{
	int ret;

	if (!name_is_valid(name))
		return -EINVAL;

	mutex_lock(&kept_lock);
	ret = keep(program, name, replace);
	mutex_unlock(&kept_lock);
	return ret;
}

int hrpinn_registry_unload(const char *name)
{
	struct hrpinn_program *program;
	int ret = 0;

	if (!name_is_valid(name))
		return -EINVAL;

	mutex_lock(&kept_lock);
	program = lookup(name);
	if (!program)
		ret = -ENOENT;
	else if (!may_manage(program))
		ret = -EPERM;
	else
		forget(program);
	mutex_unlock(&kept_lock);
	return ret;
}

void hrpinn_registry_clear(void)
{
	struct hrpinn_program *program, *next;

	mutex_lock(&kept_lock);
	list_for_each_entry_safe(program, next, &kept, kept)
		forget(program);
	mutex_unlock(&kept_lock);
}

struct hrpinn_program *hrpinn_registry_find(const char *name)
{
	struct hrpinn_program *program;

	if (!name_is_valid(name))
		return ERR_PTR(-EINVAL);

	mutex_lock(&kept_lock);
	program = lookup(name);
	program = program ? hrpinn_program_get(program) : ERR_PTR(-ENOENT);
	mutex_unlock(&kept_lock);
	return program;
}

static void describe(const struct hrpinn_program *program, struct hrpinn_ioc_info *info)
{
	lockdep_assert_held(&kept_lock);
	memset(info, 0, sizeof(*info));
	info->id = program->id;
	info->owner = from_kuid_munged(current_user_ns(), program->owner);
	memcpy(info->cost, program->cost, sizeof(info->cost));
	info->native = !!program->native;
	memcpy(info->name, program->name, sizeof(info->name));
	info->header = *program->header;
}

void hrpinn_registry_describe(const struct hrpinn_program *program, struct hrpinn_ioc_info *info)
{
	mutex_lock(&kept_lock);
	describe(program, info);
	mutex_unlock(&kept_lock);
}

int hrpinn_registry_next(u32 id, struct hrpinn_ioc_info *info)
{
	struct hrpinn_program *program, *next = NULL;

	mutex_lock(&kept_lock);
	list_for_each_entry(program, &kept, kept) {
		if (program->id > id && (!next || program->id < next->id))
			next = program;
	}
	if (next)
		describe(next, info);
	mutex_unlock(&kept_lock);
	return next ? 0 : -ENOENT;
}
