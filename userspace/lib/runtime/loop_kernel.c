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

static int create(struct hrpinn_loop *loop, struct hrpinn *program)
{
	struct hrpinn_loop_create request = { .config = loop->config };
	void *mapping;

	if (ioctl(program->fd, HRPINN_IOC_LOOP_CREATE, &request)) {
		if (*request.cause)
			return fail(errno, "%s", request.cause);
		return hrpinn_device_fail("the kernel refused");
	}
	loop->fd = request.fd;
	loop->config = request.config;
	loop->layout = request.layout;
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

static int swap(struct hrpinn_loop *loop, struct hrpinn *program, uint32_t flags,
		char cause[HRPINN_CAUSE_SIZE])
{
	struct hrpinn_loop_swap request = { .fd = program->fd, .flags = flags };

	if (!ioctl(loop->fd, HRPINN_IOC_LOOP_SWAP, &request))
		return 0;
	memcpy(cause, request.cause, sizeof(request.cause));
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
	.swap = swap,
	.wait = wait_for_row,
};
