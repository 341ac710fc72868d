// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A loop's descriptor. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "loop.h"

/* A swap's argument is the first @size bytes of a change's. */
static int change(struct hrpinn_loop *loop, struct hrpinn_loop_swap __user *argument, size_t size)
{
	struct hrpinn_loop_change request = {};
	const char *cause = "";
	int ret;

	if (copy_from_user(&request, argument, size))
		return -EFAULT;
	if (request.swap.fd < 0 && size < sizeof(request))
		return -EBADF;
	ret = hrpinn_loop_change(loop, &request, &cause);
	return ret && copy_to_user(argument->cause, cause, strlen(cause) + 1) ? -EFAULT : ret;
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
	case HRPINN_IOC_LOOP_CHANGE:
		return change(loop, (void __user *)argument, _IOC_SIZE(command));
	case HRPINN_IOC_LOOP_STOP:
		hrpinn_loop_halt(loop, HRPINN_END_STOPPED, 0);
		return 0;
	default:
		return -ENOTTY;
	}
}

static __poll_t loop_poll(struct file *file, poll_table *table)
{
	struct hrpinn_loop *loop = file->private_data;
	struct hrpinn_loop_shared *shared = loop->period.shared;
	__poll_t events = 0;
	u32 end;

	poll_wait(file, &loop->wait, table);
	/* Pairs with wq_has_sleeper() after a period: it sees us, or we see its row. */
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
				     vmalloc_to_page((char *)loop->period.shared + offset));
		cond_resched();
	}
	return ret;
}

/*
 * A mapping, or a child that inherited the descriptor, keeps the file alive. The
 * loop must not outlive its owner for that, so it ends here and not on release.
 */
static int loop_flush(struct file *file, fl_owner_t closer)
{
	struct hrpinn_loop *loop = file->private_data;

	if (closer == loop->owner)
		hrpinn_loop_close(loop);
	return 0;
}

static int loop_release(struct inode *inode, struct file *file)
{
	hrpinn_loop_destroy(file->private_data);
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

struct file *hrpinn_loop_file(struct hrpinn_loop *loop)
{
	struct file *file = anon_inode_getfile("[hrpinn-loop]", &loop_operations, loop, O_RDWR);

	if (IS_ERR(file))
		hrpinn_loop_destroy(loop);
	return file;
}
