// SPDX-License-Identifier: GPL-2.0 OR MIT
/* /dev/hrpinn: binds descriptors to programs and dispatches their ioctls. */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "device.h"
#include "loop.h"
#include "memory.h"
#include "registry.h"
#include "workspace.h"

static_assert(sizeof(struct hrpinn_ioc_version) == 8);
static_assert(sizeof(struct hrpinn_ioc_load) == 152);
static_assert(sizeof(struct hrpinn_ioc_name) == 72);
static_assert(sizeof(struct hrpinn_ioc_info) == 88 + sizeof(struct hrpinn_header));
static_assert(sizeof(struct hrpinn_ioc_read) == 16);
static_assert(sizeof(struct hrpinn_ioc_step) == 32);
static_assert(sizeof(struct hrpinn_ioc_rollout) == 152);
static_assert(sizeof(struct hrpinn_ioc_outcome) == 24);
static_assert(sizeof(struct hrpinn_ioc_batch) == 176);
static_assert(sizeof(struct hrpinn_setting) == 16);
static_assert(sizeof(struct hrpinn_ioc_tune) == 16);

static void workspace_destroy(struct hrpinn_workspace *space)
{
	if (!space)
		return;
	hrpinn_counters_release(&space->pace.counters);
	hrpinn_runner_destroy(space->runner);
	hrpinn_free(space);
}

static struct hrpinn_workspace *workspace_create(struct hrpinn_program *program)
{
	struct hrpinn_runner *runner = hrpinn_runner_create(program);
	const struct hrpinn_header *header = program->header;
	size_t inputs =
		max_t(size_t, HRPINN_BUFFER_INPUT_BYTES, 2 * header->inputs * sizeof(double));
	size_t rows = HRPINN_BUFFER_ROW_BYTES + hrpinn_row_width(header) * sizeof(double);
	struct hrpinn_workspace *space;

	if (IS_ERR(runner))
		return ERR_CAST(runner);
	space = hrpinn_alloc(sizeof(*space) + inputs + rows);
	if (IS_ERR(space)) {
		hrpinn_runner_destroy(runner);
		return space;
	}
	space->runner = runner;
	space->inputs = space->buffers;
	space->input_bytes = inputs;
	space->rows = space->inputs + inputs;
	return space;
}

/* Consumes a reference to @program, or passes on its error. */
static int bind(struct hrpinn_file *file, struct hrpinn_program *program)
{
	struct hrpinn_workspace *space;

	lockdep_assert_held(&file->lock);
	if (IS_ERR(program))
		return PTR_ERR(program);
	space = workspace_create(program);
	hrpinn_program_put(program);
	if (IS_ERR(space))
		return PTR_ERR(space);

	file->workspace = space;
	/* Pairs with hrpinn_file_program(), whose callers need no lock. */
	smp_store_release(&file->program, program);
	return 0;
}

static int get_name(struct hrpinn_ioc_name *name, const void __user *user, u32 allowed_flags)
{
	if (copy_from_user(name, user, sizeof(*name)))
		return -EFAULT;
	return name->flags & ~allowed_flags || name->padding ? -EINVAL : 0;
}

static int ioctl_version(void __user *user, u32 format)
{
	struct hrpinn_ioc_version version = { HRPINN_ABI_VERSION, format };

	return copy_to_user(user, &version, sizeof(version)) ? -EFAULT : 0;
}

static int ioctl_load(struct hrpinn_file *file, void __user *user)
{
	struct hrpinn_verdict verdict;
	struct hrpinn_ioc_load load;
	int ret;

	if (copy_from_user(&load, user, sizeof(load)))
		return -EFAULT;
	if (load.padding)
		return -EINVAL;

	ret = bind(file, hrpinn_program_load(u64_to_user_ptr(load.image), load.size, &verdict));
	if (!ret || !verdict.cause)
		return ret;
	load.op = verdict.op;
	strscpy_pad(load.cause, verdict.cause, sizeof(load.cause));
	return copy_to_user(user, &load, sizeof(load)) ? -EFAULT : ret;
}

static int ioctl_open(struct hrpinn_file *file, void __user *user)
{
	struct hrpinn_ioc_name name;

	return get_name(&name, user, 0) ?: bind(file, hrpinn_registry_find(name.name));
}

static int ioctl_keep(struct hrpinn_program *program, void __user *user)
{
	struct hrpinn_ioc_name name;
	int ret = get_name(&name, user, HRPINN_NAME_REPLACE);

	return ret ?: hrpinn_registry_keep(program, name.name, name.flags & HRPINN_NAME_REPLACE);
}

static int ioctl_unload(void __user *user)
{
	struct hrpinn_ioc_name name;

	return get_name(&name, user, 0) ?: hrpinn_registry_unload(name.name);
}

static int ioctl_info(struct hrpinn_program *program, void __user *user)
{
	struct hrpinn_ioc_info info;

	hrpinn_registry_describe(program, &info);
	return copy_to_user(user, &info, sizeof(info)) ? -EFAULT : 0;
}

static int ioctl_next(struct hrpinn_ioc_info __user *user)
{
	struct hrpinn_ioc_info info;
	int ret;

	if (copy_from_user(&info.id, &user->id, sizeof(info.id)))
		return -EFAULT;
	ret = hrpinn_registry_next(info.id, &info);
	if (ret)
		return ret;
	return copy_to_user(user, &info, sizeof(info)) ? -EFAULT : 0;
}

static int ioctl_read(struct hrpinn_program *program, void __user *user)
{
	struct hrpinn_ioc_read read;

	if (copy_from_user(&read, user, sizeof(read)))
		return -EFAULT;
	if (read.size > program->header->size)
		return -EINVAL;
	return copy_to_user(u64_to_user_ptr(read.image), program->header, read.size) ? -EFAULT : 0;
}

static int ioctl_tune(struct hrpinn_workspace *space, void __user *user)
{
	struct hrpinn_setting *settings = space->rows;
	struct hrpinn_ioc_tune tune;

	if (copy_from_user(&tune, user, sizeof(tune)))
		return -EFAULT;
	if (tune.padding || tune.count > HRPINN_MAX_TUNABLES)
		return -EINVAL;
	if (copy_from_user(settings, u64_to_user_ptr(tune.settings),
			   tune.count * sizeof(*settings)))
		return -EFAULT;
	if (hrpinn_settings_check(space->runner->program->header, settings, tune.count) <
	    tune.count)
		return -EDOM;
	hrpinn_machine_tune(space->runner->machine, settings, tune.count);
	return 0;
}

static int ioctl_reset(struct hrpinn_workspace *space)
{
	hrpinn_machine_reset(space->runner->machine);
	return 0;
}

/* Trying first spares a single step the look for a reason to reschedule. */
static __always_inline bool lock(struct hrpinn_file *file)
{
	return mutex_trylock(&file->lock) || !mutex_lock_interruptible(&file->lock);
}

static int ioctl_locked(struct hrpinn_file *file, unsigned int command, void __user *user)
{
	struct hrpinn_workspace *space = file->workspace;

	switch (command) {
	case HRPINN_IOC_ROLLOUT:
		return space ? hrpinn_ioctl_rollout(space, user) : -EBADFD;
	case HRPINN_IOC_BATCH:
		return space ? hrpinn_ioctl_batch(space, user) : -EBADFD;
	case HRPINN_IOC_TUNE:
		return space ? ioctl_tune(space, user) : -EBADFD;
	case HRPINN_IOC_RESET:
		return space ? ioctl_reset(space) : -EBADFD;
	case HRPINN_IOC_LOAD:
		return space ? -EBUSY : ioctl_load(file, user);
	default:
		return space ? -EBUSY : ioctl_open(file, user);
	}
}

/* Out of line, so that a single step pays for neither its frame nor its search. */
static noinline long ioctl_other(struct hrpinn_file *file, unsigned int command, void __user *user)
{
	struct hrpinn_program *program = hrpinn_file_program(file);
	int ret;

	switch (command) {
	case HRPINN_IOC_ROLLOUT:
	case HRPINN_IOC_BATCH:
	case HRPINN_IOC_TUNE:
	case HRPINN_IOC_RESET:
	case HRPINN_IOC_LOAD:
	case HRPINN_IOC_OPEN:
		if (!lock(file))
			return -ERESTARTNOHAND;
		ret = ioctl_locked(file, command, user);
		mutex_unlock(&file->lock);
		return ret;
	case HRPINN_IOC_VERSION:
		return ioctl_version(user, HRPINN_PROGRAM_VERSION);
	case HRPINN_IOC_NEWEST:
		return ioctl_version(user, HRPINN_PROGRAM_VERSION_2);
	case HRPINN_IOC_UNLOAD:
		return ioctl_unload(user);
	case HRPINN_IOC_NEXT:
		return ioctl_next(user);
	case HRPINN_IOC_KEEP:
		return program ? ioctl_keep(program, user) : -EBADFD;
	case HRPINN_IOC_INFO:
		return program ? ioctl_info(program, user) : -EBADFD;
	case HRPINN_IOC_READ:
		return program ? ioctl_read(program, user) : -EBADFD;
	case HRPINN_IOC_LOOP_CREATE:
		return program ? hrpinn_loop_create(program, user) : -EBADFD;
	case HRPINN_IOC_LOOP_OPEN:
		return program ? hrpinn_loop_open(program, user) : -EBADFD;
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *filp, unsigned int command, unsigned long argument)
{
	struct hrpinn_file *file = filp->private_data;
	void __user *user = (void __user *)argument;
	int ret;

	if (command != HRPINN_IOC_STEP && command != HRPINN_IOC_STEP_DOUBLE)
		return ioctl_other(file, command, user);
	if (!lock(file))
		return -ERESTARTNOHAND;
	if (unlikely(!file->workspace))
		ret = -EBADFD;
	else if (command == HRPINN_IOC_STEP)
		ret = hrpinn_ioctl_step(file->workspace, user);
	else
		ret = hrpinn_ioctl_step_double(file->workspace, user);
	mutex_unlock(&file->lock);
	return ret;
}

static int device_open(struct inode *inode, struct file *filp)
{
	struct hrpinn_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!file)
		return -ENOMEM;
	mutex_init(&file->lock);
	filp->private_data = file;
	return nonseekable_open(inode, filp);
}

static int device_release(struct inode *inode, struct file *filp)
{
	struct hrpinn_file *file = filp->private_data;

	workspace_destroy(file->workspace);
	mutex_destroy(&file->lock);
	kfree(file);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "hrpinn",
	.fops = &operations,
	.mode = 0600,
};

struct hrpinn_program *hrpinn_program_of_fd(int fd)
{
	struct hrpinn_program *program = ERR_PTR(-EBADF);
	struct file *filp = fget(fd);

	if (!filp)
		return program;
	if (filp->f_op == &operations) {
		program = hrpinn_file_program(filp->private_data);
		program = program ? hrpinn_program_get(program) : ERR_PTR(-EBADFD);
	}
	fput(filp);
	return program;
}

int hrpinn_device_register(void)
{
	return misc_register(&device);
}

void hrpinn_device_unregister(void)
{
	misc_deregister(&device);
}
