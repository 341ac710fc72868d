// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Single steps, for a descriptor and for other modules. */
#include <linux/export.h>
#include <linux/uaccess.h>

#include "driver.h"
#include "memory.h"
#include "registry.h"
#include "section.h"
#include "workspace.h"

struct hrpinn_model {
	struct hrpinn_runner *runner;
	double state[HRPINN_MAX_STATES];
	float row[HRPINN_MAX_STATES + HRPINN_MAX_OUTPUTS];
};

static __always_inline int step(struct hrpinn_runner *runner, struct hrpinn_section *section,
				double *state, const float *inputs, float *row)
{
	const struct hrpinn_program *program = runner->program;
	u32 error;

	hrpinn_section_begin(section, false);
	error = hrpinn_machine_step(runner->machine, program->header, state, inputs, row);
	hrpinn_section_end(section, program, !error);
	if (error)
		hrpinn_note_fault(program, error, 0);
	return -error;
}

/*
 * For the few values of a plant, copy_from_user() and its hardening cost more
 * than the step. These move aligned words of a constant @size instead.
 */
#define FEW_VALUES 16

static __always_inline bool get_values(void *to, u64 address, u32 count, size_t size)
{
	const void __user *from = u64_to_user_ptr(address);
	void *end = to + count * size;

	if (count > FEW_VALUES)
		return !copy_from_user(to, from, count * size);
	if (!user_read_access_begin(from, count * size))
		return false;
	for (; to < end; to += size, from += size) {
		if (size == sizeof(u64))
			unsafe_get_user(*(u64 *)to, (const u64 __user *)from, out);
		else
			unsafe_get_user(*(u32 *)to, (const u32 __user *)from, out);
	}
out:
	user_read_access_end();
	return to == end;
}

static __always_inline bool put_values(u64 address, const void *from, u32 count, size_t size)
{
	void __user *to = u64_to_user_ptr(address);
	const void *end = from + count * size;

	if (count > FEW_VALUES)
		return !copy_to_user(to, from, count * size);
	if (!user_write_access_begin(to, count * size))
		return false;
	for (; from < end; to += size, from += size) {
		if (size == sizeof(u64))
			unsafe_put_user(*(const u64 *)from, (u64 __user *)to, out);
		else
			unsafe_put_user(*(const u32 *)from, (u32 __user *)to, out);
	}
out:
	user_write_access_end();
	return from == end;
}

int hrpinn_ioctl_step(struct hrpinn_workspace *space, struct hrpinn_ioc_step __user *user)
{
	const struct hrpinn_header *header = space->runner->program->header;
	struct hrpinn_section section;
	u64 state, inputs, outputs;
	int ret;

	if (!IS_ALIGNED((unsigned long)user, sizeof(u64)))
		return -EINVAL;
	if (get_user(state, &user->state) || get_user(inputs, &user->inputs) ||
	    get_user(outputs, &user->outputs))
		return -EFAULT;
	if (!IS_ALIGNED(state, sizeof(u64)) || !IS_ALIGNED(inputs | outputs, sizeof(u32)))
		return -EINVAL;
	if (!get_values(space->state, state, header->states, sizeof(u64)) ||
	    !get_values(space->inputs, inputs, header->inputs, sizeof(u32)))
		return -EFAULT;

	ret = step(space->runner, &section, space->state, space->inputs,
		   outputs ? space->rows : NULL);

	if (put_user(section.start_ns, &user->start_ns) || put_user(section.end_ns, &user->end_ns))
		return -EFAULT;
	if (ret)
		return ret;
	if (outputs &&
	    !put_values(outputs, space->rows + header->states, header->outputs, sizeof(u32)))
		return -EFAULT;
	return put_values(state, space->state, header->states, sizeof(u64)) ? 0 : -EFAULT;
}

struct hrpinn_model *hrpinn_model_get(const char *name)
{
	struct hrpinn_program *program = hrpinn_registry_find(name);
	struct hrpinn_runner *runner = ERR_PTR(-EPERM);
	struct hrpinn_model *model;

	if (IS_ERR(program))
		return ERR_CAST(program);
	if (uid_eq(program->owner, GLOBAL_ROOT_UID))
		runner = hrpinn_runner_create(program);
	hrpinn_program_put(program);
	if (IS_ERR(runner))
		return ERR_CAST(runner);

	model = hrpinn_alloc(sizeof(*model));
	if (IS_ERR(model))
		hrpinn_runner_destroy(runner);
	else
		model->runner = runner;
	return model;
}
EXPORT_SYMBOL_GPL(hrpinn_model_get);

void hrpinn_model_put(struct hrpinn_model *model)
{
	if (!model)
		return;
	hrpinn_runner_destroy(model->runner);
	hrpinn_free(model);
}
EXPORT_SYMBOL_GPL(hrpinn_model_put);

const struct hrpinn_header *hrpinn_model_header(const struct hrpinn_model *model)
{
	return model->runner->program->header;
}
EXPORT_SYMBOL_GPL(hrpinn_model_header);

int hrpinn_model_step(struct hrpinn_model *model, double *state, const float *inputs,
		      float *outputs)
{
	const struct hrpinn_header *header = hrpinn_model_header(model);
	struct hrpinn_section section;
	int ret;

	if (!in_task() || irqs_disabled() || !hrpinn_fpu_usable())
		return -EPERM;

	memcpy(model->state, state, header->states * sizeof(*state));
	ret = step(model->runner, &section, model->state, inputs, outputs ? model->row : NULL);
	if (ret)
		return ret;
	memcpy(state, model->state, header->states * sizeof(*state));
	if (outputs)
		memcpy(outputs, model->row + header->states, header->outputs * sizeof(*outputs));
	return 0;
}
EXPORT_SYMBOL_GPL(hrpinn_model_step);
