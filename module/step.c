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
	struct hrpinn_fpu_area saved;
	struct hrpinn_runner *runner;
	u64 row[];
};

/*
 * @row and @stamps may be NULL. With @saved, the section is a nested one. Here and below,
 * @size is that of each input and output.
 */
static __always_inline int step(struct hrpinn_runner *runner, double *state, const void *inputs,
				void *row, size_t size, u64 *stamps, struct hrpinn_fpu_area *saved)
{
	const struct hrpinn_program *program = runner->program;
	struct hrpinn_section section;
	u32 fault, error;

	if (saved)
		hrpinn_section_begin_nested(&section, saved, hrpinn_section_watched());
	else
		hrpinn_section_begin_brief(&section, stamps);
	if (size == sizeof(double))
		fault = hrpinn_machine_step_double(runner->machine, state, inputs, row);
	else
		fault = hrpinn_machine_step(runner->machine, state, inputs, row);
	if (saved)
		hrpinn_section_end_nested(&section, saved, program, !fault);
	else
		hrpinn_section_end(&section, program, !fault);
	if (stamps) {
		stamps[0] = section.start_ns;
		stamps[1] = section.end_ns;
	}
	if (likely(!fault))
		return 0;
	error = hrpinn_fault_error(program->header, fault, state);
	hrpinn_note_fault(program, error, 0);
	return -error;
}

/*
 * For the few values of a plant, copy_from_user() and its hardening cost more
 * than the step. These move aligned words of a constant @size instead.
 */
#define FEW_VALUES 16

static __always_inline bool get_values(void *to, u64 address, size_t count, size_t size)
{
	const void __user *from = u64_to_user_ptr(address);

	if (!count)
		return true;
	if (unlikely(count > FEW_VALUES))
		return !copy_from_user(to, from, count * size);
	if (!user_read_access_begin(from, count * size))
		return false;
	do {
		if (size == sizeof(u64))
			unsafe_get_user(*(u64 *)to, (const u64 __user *)from, err);
		else
			unsafe_get_user(*(u32 *)to, (const u32 __user *)from, err);
	} while (to += size, from += size, --count);
	user_read_access_end();
	return true;

err:
	user_read_access_end();
	return false;
}

static __always_inline bool put_values(u64 address, const void *from, size_t count, size_t size)
{
	void __user *to = u64_to_user_ptr(address);

	if (!count)
		return true;
	if (unlikely(count > FEW_VALUES))
		return !copy_to_user(to, from, count * size);
	if (!user_write_access_begin(to, count * size))
		return false;
	do {
		if (size == sizeof(u64))
			unsafe_put_user(*(const u64 *)from, (u64 __user *)to, err);
		else
			unsafe_put_user(*(const u32 *)from, (u32 __user *)to, err);
	} while (to += size, from += size, --count);
	user_write_access_end();
	return true;

err:
	user_write_access_end();
	return false;
}

static __always_inline int get_request(struct hrpinn_ioc_step *request,
				       const struct hrpinn_ioc_step __user *user, size_t size)
{
	if (!IS_ALIGNED((unsigned long)user, sizeof(u64)))
		return -EINVAL;
	if (!user_read_access_begin(user, sizeof(*user)))
		return -EFAULT;
	unsafe_get_user(request->state, &user->state, err);
	unsafe_get_user(request->inputs, &user->inputs, err);
	unsafe_get_user(request->outputs, &user->outputs, err);
	unsafe_get_user(request->stamps, &user->stamps, err);
	user_read_access_end();
	if (!IS_ALIGNED(request->state | request->stamps, sizeof(u64)) ||
	    !IS_ALIGNED(request->inputs | request->outputs, size))
		return -EINVAL;
	return 0;

err:
	user_read_access_end();
	return -EFAULT;
}

static __always_inline int ioctl_step(struct hrpinn_workspace *space,
				      struct hrpinn_ioc_step __user *user, size_t size)
{
	const struct hrpinn_header *header = space->runner->program->header;
	struct hrpinn_ioc_step request;
	int ret = get_request(&request, user, size);

	if (ret)
		return ret;
	if (!get_values(space->state, request.state, header->states, sizeof(u64)) ||
	    !get_values(space->inputs, request.inputs, header->inputs, size))
		return -EFAULT;

	ret = step(space->runner, space->state, space->inputs, request.outputs ? space->rows : NULL,
		   size, request.stamps ? space->stamps : NULL, NULL);

	if (request.stamps && !put_values(request.stamps, space->stamps, 2, sizeof(u64)))
		return -EFAULT;
	if (ret)
		return ret;
	if (request.outputs && !put_values(request.outputs, space->rows + header->states * size,
					   header->outputs, size))
		return -EFAULT;
	return put_values(request.state, space->state, header->states, sizeof(u64)) ? 0 : -EFAULT;
}

int hrpinn_ioctl_step(struct hrpinn_workspace *space, struct hrpinn_ioc_step __user *user)
{
	return ioctl_step(space, user, sizeof(float));
}

int hrpinn_ioctl_step_double(struct hrpinn_workspace *space, struct hrpinn_ioc_step __user *user)
{
	return ioctl_step(space, user, sizeof(double));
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

	model = hrpinn_alloc(struct_size(model, row, hrpinn_row_width(runner->program->header)));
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

static __always_inline int model_step(struct hrpinn_model *model, double *state, const void *inputs,
				      void *outputs, size_t size)
{
	const struct hrpinn_header *header = hrpinn_model_header(model);
	bool nested = !in_task() || irqs_disabled() || !hrpinn_fpu_usable();
	int ret;

	if (nested && (in_nmi() || !hrpinn_fpu_can_nest()))
		return -EPERM;

	ret = step(model->runner, state, inputs, outputs ? model->row : NULL, size, NULL,
		   nested ? &model->saved : NULL);
	if (!ret && outputs)
		memcpy(outputs, (void *)model->row + header->states * size, header->outputs * size);
	return ret;
}

int hrpinn_model_step(struct hrpinn_model *model, double *state, const float *inputs,
		      float *outputs)
{
	return model_step(model, state, inputs, outputs, sizeof(float));
}
EXPORT_SYMBOL_GPL(hrpinn_model_step);

int hrpinn_model_step_double(struct hrpinn_model *model, double *state, const double *inputs,
			     double *outputs)
{
	return model_step(model, state, inputs, outputs, sizeof(double));
}
EXPORT_SYMBOL_GPL(hrpinn_model_step_double);

void hrpinn_model_reset(struct hrpinn_model *model, double *state)
{
	hrpinn_machine_reset(model->runner->machine);
	if (state)
		hrpinn_machine_start_state(model->runner->machine, state);
}
EXPORT_SYMBOL_GPL(hrpinn_model_reset);

int hrpinn_model_set(struct hrpinn_model *model, const char *name, const double *value)
{
	const struct hrpinn_header *header = hrpinn_model_header(model);
	struct hrpinn_setting setting = {};

	while (setting.index < header->tunables &&
	       strcmp(hrpinn_tunables(header)[setting.index].name, name))
		setting.index++;
	if (setting.index == header->tunables)
		return -ENOENT;
	memcpy(&setting.value, value, sizeof(setting.value));
	if (!hrpinn_settings_check(header, &setting, 1))
		return -EDOM;
	hrpinn_machine_tune(model->runner->machine, &setting, 1);
	return 0;
}
EXPORT_SYMBOL_GPL(hrpinn_model_set);
