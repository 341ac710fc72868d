// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/cred.h>
#include <linux/err.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "memory.h"
#include "native.h"
#include "program.h"
#include "trace.h"

/* Ids are handed out in a cycle, so that a perf filter never meets a stranger under an old one. */
static DEFINE_XARRAY_ALLOC1(ids);
static u32 next_id;

/* An image or a machine follows its descriptor in one allocation. */
#define ROOM_FOR(descriptor) ALIGN(sizeof(*(descriptor)), HRPINN_PROGRAM_ALIGN)

void hrpinn_verify_pause(void)
{
	cond_resched();
}

static int copy_image(void *to, const void __user *from, size_t size)
{
	size_t at;

	for (at = 0; at < size; at += SZ_256K) {
		if (copy_from_user(to + at, from + at, min_t(size_t, size - at, SZ_256K)))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

struct hrpinn_program *hrpinn_program_load(const void __user *image, u64 size,
					   struct hrpinn_verdict *verdict)
{
	struct hrpinn_program *program;
	void *copy;
	int ret;

	*verdict = (struct hrpinn_verdict){ .op = -1 };
	if (size > HRPINN_MAX_PROGRAM_SIZE) {
		verdict->cause = "the image is larger than 64 MiB";
		return ERR_PTR(-E2BIG);
	}

	program = hrpinn_alloc(ROOM_FOR(program) + size);
	if (IS_ERR(program))
		return program;
	copy = (void *)program + ROOM_FOR(program);
	ret = copy_image(copy, image, size);
	if (ret)
		goto err_free;
	if (!hrpinn_verify(copy, size, verdict)) {
		ret = verdict->too_large ? -E2BIG : -ENOEXEC;
		goto err_free;
	}
	ret = xa_alloc_cyclic(&ids, &program->id, program, xa_limit_31b, &next_id, GFP_KERNEL);
	if (ret < 0)
		goto err_free;

	program->header = copy;
	program->native = hrpinn_native_get(copy, &program->native_module);
	memcpy(program->cost, verdict->cost, sizeof(program->cost));
	program->owner = current_euid();
	kref_init(&program->references);
	INIT_LIST_HEAD(&program->kept);
	trace_hrpinn_load(program);
	return program;

err_free:
	hrpinn_free(program);
	return ERR_PTR(ret);
}

static void release(struct kref *references)
{
	struct hrpinn_program *program = container_of(references, typeof(*program), references);

	trace_hrpinn_unload(program);
	xa_erase(&ids, program->id);
	module_put(program->native_module);
	hrpinn_free(program);
}

void hrpinn_program_put(struct hrpinn_program *program)
{
	might_sleep();
	kref_put(&program->references, release);
}

void hrpinn_programs_exit(void)
{
	hrpinn_native_withdraw(NULL);
	/* An allocation that failed halfway leaves empty nodes behind. */
	xa_destroy(&ids);
}

struct hrpinn_runner *hrpinn_runner_create(struct hrpinn_program *program)
{
	struct hrpinn_runner *runner;

	runner = hrpinn_alloc(ROOM_FOR(runner) + hrpinn_machine_size(program->header));
	if (IS_ERR(runner))
		return runner;
	runner->program = hrpinn_program_get(program);
	runner->machine = hrpinn_machine_init((void *)runner + ROOM_FOR(runner), program->header);
	if (program->native)
		hrpinn_machine_use_native(runner->machine, program->native);
	return runner;
}

void hrpinn_runner_destroy(struct hrpinn_runner *runner)
{
	if (!runner)
		return;
	hrpinn_program_put(runner->program);
	hrpinn_free(runner);
}
