// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A loop in the kernel. */
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/handle.h"
#include "runtime/loop.h"

static int explain(const struct hrpinn_loop *loop, const struct hrpinn_loop_open *request)
{
	int ret;

	if (!*request->loop.cause)
		return hrpinn_device_fail("the kernel refused");
	ret = fail(errno, "%s", request->loop.cause);
	if (!loop->ports || !request->port)
		return ret;
	return fail_in(ret, "%s:%u", loop->ports->path, loop->ports->line[request->port - 1]);
}

static int create(struct hrpinn_loop *loop, struct hrpinn *program, const double *state,
		  const double *inputs)
{
	struct hrpinn_loop_open request = {
		.loop.config = loop->config,
		.options = loop->options,
		.state = (uintptr_t)state,
		.inputs = (uintptr_t)inputs,
		.ports = loop->ports ? (uintptr_t)loop->ports->spec : 0,
		.port_count = loop->ports ? loop->ports->count : 0,
	};
	void *mapping;

	if (ioctl(program->fd, HRPINN_IOC_LOOP_OPEN, &request))
		return explain(loop, &request);
	loop->fd = request.loop.fd;
	loop->config = request.loop.config;
	loop->options = request.options;
	loop->layout = request.loop.layout;
	mapping = mmap(NULL, loop->layout.size, PROT_READ | PROT_WRITE, MAP_SHARED, loop->fd, 0);
	if (mapping == MAP_FAILED)
		return fail(errno, "cannot map its rings: %m");
	loop->shared = mapping;
	return 0;
}

static void destroy(struct hrpinn_loop *loop)
{
	if (loop->shared)
		munmap(loop->shared, loop->layout.size);
	if (loop->fd >= 0)
		close(loop->fd);
}

static int start(struct hrpinn_loop *loop, uint64_t start_ns)
{
	return ioctl(loop->fd, HRPINN_IOC_LOOP_START, &start_ns) ? -errno : 0;
}

static void stop(struct hrpinn_loop *loop)
{
	ioctl(loop->fd, HRPINN_IOC_LOOP_STOP);
}

static int change(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		  const struct hrpinn_setting *settings, uint32_t count,
		  char cause[HRPINN_CAUSE_SIZE])
{
	struct hrpinn_loop_change request = {
		.swap = { .fd = program ? program->fd : -1, .flags = flags },
		.settings = (uintptr_t)settings,
		.count = count,
	};

	if (!ioctl(loop->fd, HRPINN_IOC_LOOP_CHANGE, &request))
		return 0;
	memcpy(cause, request.swap.cause, sizeof(request.swap.cause));
	return -errno;
}

static int wait_for_row(struct hrpinn_loop *loop, int timeout_ms)
{
	struct pollfd watched = { .fd = loop->fd, .events = POLLIN };
	int ready = poll(&watched, 1, timeout_ms);

	if (ready < 0)
		return -errno;
	return ready ? 0 : -ETIMEDOUT;
}

const struct hrpinn_loop_backend hrpinn_loop_in_kernel = {
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.change = change,
	.wait = wait_for_row,
};
