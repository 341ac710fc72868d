// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Changes a loop's program or its tunable parameters, between two periods. */
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "../device.h"
#include "loop.h"

struct hrpinn_loop_model *hrpinn_loop_model_create(struct hrpinn_program *program)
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

void hrpinn_loop_model_destroy(struct hrpinn_loop_model *model)
{
	if (IS_ERR_OR_NULL(model))
		return;
	hrpinn_runner_destroy(model->runner);
	hrpinn_free(model);
}

static bool is_done(struct hrpinn_change *change)
{
	/* Pairs with the period's release. */
	return smp_load_acquire(&change->done);
}

static int hand_over(struct hrpinn_loop *loop, struct hrpinn_change *change)
{
	struct hrpinn_period *period = &loop->period;
	int ret;

	/* A program that is too long for the interrupt must not be taken there. */
	ret = wait_event_interruptible(loop->wait,
				       READ_ONCE(loop->context) == HRPINN_CONTEXT_INTERRUPT ||
					       !READ_ONCE(loop->in_interrupt) ||
					       hrpinn_loop_ended(loop));
	if (ret)
		return -EINTR;
	/* Pairs with the exchange by which the period takes it. */
	smp_store_release(&period->offer, change);
	ret = wait_event_interruptible(loop->wait, is_done(change) || hrpinn_loop_ended(loop));
	if (xchg(&period->offer, NULL))
		return ret ? -EINTR : -ESHUTDOWN;
	/* It is taken, and will be done in a moment. */
	while (!is_done(change))
		schedule_timeout_uninterruptible(1);
	return 0;
}

/* Leaves in @model whichever of the two is no longer in use. */
static int exchange(struct hrpinn_loop *loop, struct hrpinn_loop_model **model, u32 flags,
		    struct hrpinn_change *change, const char **cause)
{
	const char *ignored;
	int ret;

	change->stepper = &(*model)->stepper;
	ret = hrpinn_period_prepare_swap(&loop->period, loop->model->stepper.program,
					 change->stepper, flags, cause);
	if (!ret && !loop->started) {
		*cause = "the loop has not started";
		ret = -EAGAIN;
	}
	ret = ret ?: hrpinn_measure_work(loop, *model);
	ret = ret ?: hrpinn_loop_reserve(loop, max(loop->model->work_ns, (*model)->work_ns), cause);
	if (ret)
		return ret;
	ret = hand_over(loop, change);
	if (!ret)
		swap(loop->model, *model);
	/* Giving some back fails only for a loop that is ending anyway. */
	hrpinn_loop_reserve(loop, loop->model->work_ns, &ignored);
	return ret;
}

static int carry_out(struct hrpinn_loop *loop, struct hrpinn_loop_model **model, u32 flags,
		     struct hrpinn_change *change, const char **cause)
{
	const struct hrpinn_header *program = (*model ?: loop->model)->stepper.program;

	lockdep_assert_held(&loop->lock);
	if (hrpinn_settings_check(program, change->settings, change->count) < change->count) {
		*cause = "a parameter does not exist, or its value is outside its bounds";
		return -EINVAL;
	}
	if (*model)
		return exchange(loop, model, flags, change, cause);
	if (loop->started)
		return hand_over(loop, change);
	if (hrpinn_loop_ended(loop))
		return -ESHUTDOWN;
	hrpinn_period_apply(&loop->period, change);
	return 0;
}

static struct hrpinn_loop_model *model_of_fd(int fd)
{
	struct hrpinn_program *program = hrpinn_program_of_fd(fd);
	struct hrpinn_loop_model *model;

	if (IS_ERR(program))
		return ERR_CAST(program);
	model = hrpinn_loop_model_create(program);
	hrpinn_program_put(program);
	return model;
}

int hrpinn_loop_change(struct hrpinn_loop *loop, const struct hrpinn_loop_change *request,
		       const char **cause)
{
	struct hrpinn_change change = { .count = request->count };
	struct hrpinn_loop_model *model = NULL;
	int ret;

	if (request->padding || request->count > HRPINN_MAX_TUNABLES ||
	    (request->swap.fd == -1 && request->swap.flags))
		return -EINVAL;
	if (change.count)
		change.settings = memdup_user(u64_to_user_ptr(request->settings),
					      change.count * sizeof(*change.settings));
	if (IS_ERR(change.settings))
		return PTR_ERR(change.settings);
	if (request->swap.fd != -1)
		model = model_of_fd(request->swap.fd);

	ret = PTR_ERR_OR_ZERO(model) ?: mutex_lock_interruptible(&loop->lock);
	if (!ret) {
		ret = carry_out(loop, &model, request->swap.flags, &change, cause);
		mutex_unlock(&loop->lock);
	}
	hrpinn_loop_model_destroy(model);
	kfree(change.settings);
	return ret;
}
