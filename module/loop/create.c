// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Makes a loop, and unmakes it. */
#include <linux/capability.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "../pace.h"
#include "loop.h"

/* What HRPINN_IOC_LOOP_OPEN points to; zeros for HRPINN_IOC_LOOP_CREATE. */
struct arrays {
	u64 state;
	u64 inputs;
	u64 ports;
	u32 port_count;
};

void hrpinn_loop_close(struct hrpinn_loop *loop)
{
	hrpinn_loop_halt(loop, HRPINN_END_STOPPED, 0);
	if (!loop->ports)
		return;
	mutex_lock(&loop->ports_lock);
	hrpinn_ports_close(loop->ports);
	mutex_unlock(&loop->ports_lock);
}

void hrpinn_loop_destroy(struct hrpinn_loop *loop)
{
	hrpinn_loop_close(loop);
	/* The last edge may still be on its way from another CPU. */
	hrpinn_trigger_flush(loop);
	hrpinn_free(loop->ports);
	hrpinn_loop_model_destroy(loop->model);
	vfree(loop->period.shared);
	hrpinn_uncharge(&loop->charge);
	put_task_struct(loop->creator);
	mutex_destroy(&loop->ports_lock);
	mutex_destroy(&loop->lock);
	hrpinn_free(loop);
}

static void lose_port(void *loop, u32 port)
{
	hrpinn_loop_halt(loop, HRPINN_END_PORT_GONE, port);
}

static const struct hrpinn_port_calls port_calls = { lose_port, hrpinn_trigger_edge };

static int bind_ports(struct hrpinn_loop *loop, const struct hrpinn_header *program,
		      const struct arrays *arrays, const char **cause)
{
	struct hrpinn_loop_options *options = &loop->options;
	struct hrpinn_ports *ports;
	int ret;

	if (!capable(CAP_SYS_RAWIO)) {
		*cause = "ports need CAP_SYS_RAWIO";
		return -EPERM;
	}
	ports = hrpinn_ports_copy(u64_to_user_ptr(arrays->ports), arrays->port_count);
	if (IS_ERR(ports))
		return PTR_ERR(ports);
	loop->ports = ports;
	ret = hrpinn_ports_bind(ports, program, loop->config.observer.measurements);
	if (*ports->actuators)
		options->flags |= HRPINN_OPTION_OUTPUTS_FIRST;
	if (!ret && ports->trigger &&
	    (options->early_ns || options->flags & HRPINN_OPTION_MEASURE_EARLY))
		return hrpinn_port_refuse(&ports->trigger->port, -EINVAL,
					  "a loop with a trigger has no timer to set early");
	return ret;
}

static int open_ports(struct hrpinn_loop *loop)
{
	struct hrpinn_period *period = &loop->period;
	struct hrpinn_ports *ports = loop->ports;

	period->writes = *ports->actuators;
	period->takes_samples = period->sample_values > ports->sensor_count;
	if (ports->trigger && !loop->options.trigger_ns)
		loop->options.trigger_ns = 2 * loop->config.period_ns;
	return hrpinn_ports_open(ports, loop->config.period_ns, &port_calls, loop);
}

static double *copy_doubles(u64 address, u32 count)
{
	return address ? memdup_user(u64_to_user_ptr(address), count * sizeof(double)) : NULL;
}

static int set_start(struct hrpinn_period *period, const struct arrays *arrays, const char **cause)
{
	double *state = copy_doubles(arrays->state, period->stepper->program->states);
	double *inputs = copy_doubles(arrays->inputs, period->stepper->program->inputs);
	int ret = PTR_ERR_OR_ZERO(state) ?: PTR_ERR_OR_ZERO(inputs);

	ret = ret ?: hrpinn_period_set_start(period, state, inputs, cause);
	if (!IS_ERR(state))
		kfree(state);
	if (!IS_ERR(inputs))
		kfree(inputs);
	return ret;
}

static int make_period(struct hrpinn_loop *loop, struct hrpinn_program *program)
{
	size_t size = PAGE_ALIGN(loop->layout.size);
	struct hrpinn_loop_shared *shared;
	struct hrpinn_fpu fpu;
	int ret = hrpinn_charge(&loop->charge, size);

	if (ret)
		return ret;
	loop->model = hrpinn_loop_model_create(program);
	if (IS_ERR(loop->model))
		return PTR_ERR(loop->model);
	shared = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!shared)
		return -ENOMEM;
	hrpinn_fpu_begin(&fpu);
	hrpinn_period_init(&loop->period, &loop->config, &loop->options, &loop->layout, shared,
			   &loop->model->stepper);
	hrpinn_fpu_end(&fpu);
	return 0;
}

/* The wait is part of the section, so a measured lead gives way to section_us. */
static void settle_early(struct hrpinn_loop *loop)
{
	u64 work_ns = loop->model->work_ns, most_ns = hrpinn_section_limit_ns();
	struct hrpinn_loop_options *options = &loop->options;

	if (options->flags & HRPINN_OPTION_MEASURE_EARLY) {
		u64 lead_ns = hrpinn_measure_latency(loop, loop->context);

		if (work_ns < most_ns)
			most_ns -= work_ns;
		options->early_ns = min3(lead_ns + (loop->period.writes ? work_ns : 0), most_ns,
					 loop->config.period_ns / 2);
	}
	loop->respond_ns = loop->period.writes ? options->early_ns : 0;
}

/* Whatever can be refused without the hardware is refused before the ports are opened. */
static int set_up(struct hrpinn_loop *loop, struct hrpinn_program *program,
		  const struct arrays *arrays, const char **cause)
{
	struct hrpinn_loop_config *config = &loop->config;
	int ret = arrays->port_count ? bind_ports(loop, program->header, arrays, cause) : 0;

	ret = ret   ?:
		      hrpinn_period_configure(config, &loop->options, program->header,
					      &loop->layout, cause);
	if (!ret && loop->options.early_ns > hrpinn_section_limit_ns()) {
		*cause = "the timer can be early by section_us at most";
		ret = -EINVAL;
	}
	ret = ret ?: hrpinn_loop_place(config, cause);
	ret = ret ?: make_period(loop, program);
	ret = ret ?: set_start(&loop->period, arrays, cause);
	ret = ret ?: hrpinn_thread_create(loop);
	ret = ret ?: loop->ports ? open_ports(loop) : 0;
	ret = ret ?: hrpinn_loop_choose_context(loop, cause);
	ret = ret ?: hrpinn_measure_work(loop, loop->model);
	if (ret)
		return ret;
	settle_early(loop);
	loop->budget_ns = config->budget_ns;
	ret = hrpinn_loop_reserve(loop, loop->model->work_ns, cause);
	config->budget_ns = loop->reserved_ns;
	return ret;
}

/* Takes over @loop, even on failure. */
static int install(struct hrpinn_loop *loop, struct hrpinn_loop_create __user *argument)
{
	struct file *file = hrpinn_loop_file(loop);
	int fd;

	if (IS_ERR(file))
		return PTR_ERR(file);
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

static int read_request(struct hrpinn_loop *loop, struct arrays *arrays,
			const struct hrpinn_loop_create __user *argument,
			const struct hrpinn_loop_open __user *more)
{
	u32 padding;

	if (copy_from_user(&loop->config, &argument->config, sizeof(loop->config)) ||
	    get_user(padding, &argument->padding))
		return -EFAULT;
	if (more &&
	    (copy_from_user(&loop->options, &more->options, sizeof(loop->options)) ||
	     get_user(arrays->state, &more->state) || get_user(arrays->inputs, &more->inputs) ||
	     get_user(arrays->ports, &more->ports) ||
	     get_user(arrays->port_count, &more->port_count)))
		return -EFAULT;
	return padding ? -EINVAL : 0;
}

/* @more is the rest of @argument, or NULL. */
static int create(struct hrpinn_program *program, struct hrpinn_loop_create __user *argument,
		  struct hrpinn_loop_open __user *more)
{
	struct hrpinn_loop *loop = hrpinn_alloc(sizeof(*loop));
	struct arrays arrays = {};
	const char *cause = "";
	int ret;

	if (IS_ERR(loop))
		return PTR_ERR(loop);
	init_waitqueue_head(&loop->wait);
	INIT_LIST_HEAD(&loop->node);
	mutex_init(&loop->lock);
	mutex_init(&loop->ports_lock);
	hrpinn_trigger_init(loop);
	loop->creator = get_task_struct(current);
	loop->owner = current->files;

	ret = read_request(loop, &arrays, argument, more) ?: set_up(loop, program, &arrays, &cause);
	if (more && (copy_to_user(&more->options, &loop->options, sizeof(loop->options)) ||
		     put_user(loop->ports ? loop->ports->culprit : 0, &more->port)))
		ret = -EFAULT;
	if (!ret)
		return install(loop, argument);
	if (loop->ports && *loop->ports->cause)
		cause = loop->ports->cause;
	if (copy_to_user(argument->cause, cause, strlen(cause) + 1))
		ret = -EFAULT;
	hrpinn_loop_destroy(loop);
	return ret;
}

int hrpinn_loop_create(struct hrpinn_program *program, struct hrpinn_loop_create __user *argument)
{
	return create(program, argument, NULL);
}

int hrpinn_loop_open(struct hrpinn_program *program, struct hrpinn_loop_open __user *argument)
{
	return create(program, &argument->loop, argument);
}
