// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "../device.h"
#include "loop.h"

static struct hrpinn_loop_model *model_create(struct hrpinn_program *program)
{
	struct hrpinn_loop_model *model = hrpinn_alloc(sizeof(*model));
	struct hrpinn_runner *runner;

	if (IS_ERR(model))
		return model;
	runner = hrpinn_runner_create(program);
	if (IS_ERR(runner)) {
		hrpinn_free(model);
		return ERR_CAST(runner);
	}
	model->runner = runner;
	model->stepper.program = program->header;
	model->stepper.machine = runner->machine;
	return model;
}

static void model_destroy(struct hrpinn_loop_model *model)
{
	if (IS_ERR_OR_NULL(model))
		return;
	hrpinn_runner_destroy(model->runner);
	hrpinn_free(model);
}

/* Takes a loop at any stage of its making. */
static void destroy(struct hrpinn_loop *loop)
{
	hrpinn_loop_halt(loop);
	model_destroy(loop->model);
	vfree(loop->cycle.shared);
	hrpinn_uncharge(&loop->charge);
	mutex_destroy(&loop->lock);
	hrpinn_free(loop);
}

static int tell_cause(char __user *to, const char *cause, int ret)
{
	if (ret && copy_to_user(to, cause, strlen(cause) + 1))
		return -EFAULT;
	return ret;
}

/* What to reserve for @model, or a negative errno. */
static s64 budget_for(const struct hrpinn_loop *loop, const struct hrpinn_loop_model *model)
{
	s64 need_ns = hrpinn_loop_measure(loop, model);

	return need_ns < 0 ? need_ns : max_t(s64, need_ns, loop->budget_ns);
}

static int hand_over(struct hrpinn_loop *loop, struct hrpinn_loop_model *model)
{
	struct hrpinn_period *cycle = &loop->cycle;
	int ret;

	/* Pairs with the exchange by which the cycle takes it. */
	smp_store_release(&cycle->offer, &model->stepper);
	ret = wait_event_interruptible(loop->wait,
				       !READ_ONCE(cycle->offer) || hrpinn_loop_ended(loop));
	if (!xchg(&cycle->offer, NULL))
		return 0;
	return ret ? -EINTR : -ESHUTDOWN;
}

/* Leaves in @model whichever of the two is no longer in use. */
static int exchange(struct hrpinn_loop *loop, struct hrpinn_loop_model **model, const char **cause)
{
	s64 old_ns = loop->reserved_ns, new_ns = budget_for(loop, *model);
	const char *ignored;
	int ret;

	lockdep_assert_held(&loop->lock);
	if (new_ns < 0)
		return new_ns;
	ret = hrpinn_loop_reserve(loop, max(old_ns, new_ns), cause);
	if (ret)
		return ret;
	ret = hand_over(loop, *model);
	if (!ret)
		swap(loop->model, *model);
	/* Giving some back fails only for a loop that is ending anyway. */
	hrpinn_loop_reserve(loop, ret ? old_ns : new_ns, &ignored);
	return ret;
}

static int swap_program(struct hrpinn_loop *loop, struct hrpinn_loop_swap __user *argument)
{
	struct hrpinn_loop_model *model;
	struct hrpinn_program *program;
	const char *cause = "";
	u32 flags;
	int fd, ret;

	if (get_user(fd, &argument->fd) || get_user(flags, &argument->flags))
		return -EFAULT;
	program = hrpinn_program_of_fd(fd);
	if (IS_ERR(program))
		return PTR_ERR(program);
	model = model_create(program);
	hrpinn_program_put(program);
	if (IS_ERR(model))
		return PTR_ERR(model);

	ret = mutex_lock_interruptible(&loop->lock);
	if (!ret) {
		ret = hrpinn_period_check_swap(loop->model->stepper.program, model->stepper.program,
					       flags, &cause);
		if (!ret && !loop->started) {
			cause = "the loop has not started";
			ret = -EAGAIN;
		}
		if (!ret)
			ret = exchange(loop, &model, &cause);
		mutex_unlock(&loop->lock);
	}
	model_destroy(model);
	return tell_cause(argument->cause, cause, ret);
}

static int start(struct hrpinn_loop *loop, const u64 __user *argument)
{
	u64 start_ns;
	int ret;

	if (get_user(start_ns, argument))
		return -EFAULT;
	if (start_ns > HRPINN_LOOP_MAX_START_NS)
		return -EINVAL;
	ret = mutex_lock_interruptible(&loop->lock);
	if (ret)
		return ret;
	ret = hrpinn_loop_start(loop, start_ns);
	mutex_unlock(&loop->lock);
	return ret;
}

static long loop_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct hrpinn_loop *loop = file->private_data;

	switch (command) {
	case HRPINN_IOC_LOOP_START:
		return start(loop, (void __user *)argument);
	case HRPINN_IOC_LOOP_SWAP:
		return swap_program(loop, (void __user *)argument);
	case HRPINN_IOC_LOOP_STOP:
		hrpinn_loop_halt(loop);
		return 0;
	default:
		return -ENOTTY;
	}
}

static __poll_t loop_poll(struct file *file, poll_table *table)
{
	struct hrpinn_loop *loop = file->private_data;
	struct hrpinn_loop_shared *shared = loop->cycle.shared;
	__poll_t events = 0;
	u32 end;

	poll_wait(file, &loop->wait, table);
	/* Pairs with wq_has_sleeper() in the thread: it sees us, or we see its row. */
	smp_mb();
	/* Pairs with hrpinn_period_end(), so that a hang-up comes after the last row. */
	end = smp_load_acquire(&shared->end);
	if (end)
		events |= EPOLLHUP | (hrpinn_period_errno(end) ? EPOLLERR : 0);
	if (READ_ONCE(shared->rows_written) != READ_ONCE(shared->rows_read))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

/* Every page is mapped at once, so that the controller never takes a fault on one. */
static int loop_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct hrpinn_loop *loop = file->private_data;
	unsigned long size = vma->vm_end - vma->vm_start, offset;
	int ret = 0;

	if (vma->vm_pgoff || size > PAGE_ALIGN(loop->layout.size) || !(vma->vm_flags & VM_SHARED) ||
	    (vma->vm_flags & VM_EXEC))
		return -EINVAL;
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vm_flags_clear(vma, VM_MAYEXEC);
	for (offset = 0; offset < size && !ret; offset += PAGE_SIZE) {
		ret = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page((char *)loop->cycle.shared + offset));
		cond_resched();
	}
	return ret;
}

/*
 * A mapping, or a child that inherited the descriptor, keeps the file alive. The
 * thread must not outlive its owner for that, so it ends here and not on release.
 */
static int loop_flush(struct file *file, fl_owner_t closer)
{
	struct hrpinn_loop *loop = file->private_data;

	if (closer == loop->owner)
		hrpinn_loop_halt(loop);
	return 0;
}

static int loop_release(struct inode *inode, struct file *file)
{
	destroy(file->private_data);
	return 0;
}

static const struct file_operations loop_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = loop_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = loop_poll,
	.mmap = loop_mmap,
	.flush = loop_flush,
	.release = loop_release,
};

static int set_up(struct hrpinn_loop *loop, struct hrpinn_program *program, const char **cause)
{
	struct hrpinn_loop_config *config = &loop->config;
	struct hrpinn_loop_shared *shared;
	s64 budget_ns;
	int ret;

	ret = hrpinn_period_configure(config, program->header, &loop->layout, cause);
	if (!ret)
		ret = hrpinn_loop_place(config, cause);
	if (!ret)
		ret = hrpinn_charge(&loop->charge, PAGE_ALIGN(loop->layout.size));
	if (ret)
		return ret;
	loop->model = model_create(program);
	if (IS_ERR(loop->model))
		return PTR_ERR(loop->model);
	shared = __vmalloc(PAGE_ALIGN(loop->layout.size),
			   GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!shared)
		return -ENOMEM;
	hrpinn_period_init(&loop->cycle, config, &loop->layout, shared, &loop->model->stepper);

	loop->budget_ns = config->budget_ns;
	budget_ns = budget_for(loop, loop->model);
	if (budget_ns < 0)
		return budget_ns;
	config->budget_ns = budget_ns;
	ret = hrpinn_loop_thread_create(loop);
	return ret ?: hrpinn_loop_reserve(loop, budget_ns, cause);
}

/* Takes over @loop, even on failure. */
static int install(struct hrpinn_loop *loop, struct hrpinn_loop_create __user *argument)
{
	struct file *file = anon_inode_getfile("[hrpinn-loop]", &loop_operations, loop, O_RDWR);
	int fd;

	if (IS_ERR(file)) {
		destroy(loop);
		return PTR_ERR(file);
	}
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0) {
		fput(file);
		return fd;
	}
	if (copy_to_user(&argument->config, &loop->config, sizeof(loop->config)) ||
	    copy_to_user(&argument->layout, &loop->layout, sizeof(loop->layout)) ||
	    put_user(fd, &argument->fd)) {
		put_unused_fd(fd);
		fput(file);
		return -EFAULT;
	}
	fd_install(fd, file);
	return 0;
}

int hrpinn_loop_create(struct hrpinn_program *program, struct hrpinn_loop_create __user *argument)
{
	struct hrpinn_loop *loop = hrpinn_alloc(sizeof(*loop));
	const char *cause = "";
	u32 padding;
	int ret;

	if (IS_ERR(loop))
		return PTR_ERR(loop);
	init_waitqueue_head(&loop->wait);
	INIT_LIST_HEAD(&loop->node);
	mutex_init(&loop->lock);
	loop->owner = current->files;

	if (copy_from_user(&loop->config, &argument->config, sizeof(loop->config)) ||
	    get_user(padding, &argument->padding))
		ret = -EFAULT;
	else
		ret = padding ? -EINVAL : set_up(loop, program, &cause);
	if (!ret)
		return install(loop, argument);
	destroy(loop);
	return tell_cause(argument->cause, cause, ret);
}
