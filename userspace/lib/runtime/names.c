// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Programs that the kernel keeps under a name. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/handle.h"

_Static_assert(HRPINN_NAME_MAX + 1 == HRPINN_NAME_SIZE, "the name limits differ");

static int name_fail(int error, const char *name)
{
	switch (error) {
	case EINVAL:
		return fail(error, "\"%.80s\" is no valid name: expected 1 to %d %s", name,
			    HRPINN_NAME_MAX,
			    "ASCII letters, digits and \"_.+-\", not starting with one of \".+-\"");
	case ENOENT:
		return fail(error, "no program is loaded as \"%s\"", name);
	case EEXIST:
		return fail(error, "a program is already loaded as \"%s\"; unload or replace it",
			    name);
	case EPERM:
		return fail(error, "\"%s\": the program belongs to another user", name);
	case EBUSY:
		return fail(error, "\"%s\": the program is already kept under a name", name);
	case ENOSPC:
		return fail(error, "\"%s\": a user may keep at most %d programs", name,
			    HRPINN_MAX_KEPT);
	default:
		return hrpinn_device_fail(name);
	}
}

int hrpinn_name_ioctl(int fd, unsigned long command, const char *name, uint32_t flags)
{
	struct hrpinn_ioc_name request = { .flags = flags };
	size_t length = strlen(name);

	if (length > HRPINN_NAME_MAX)
		return name_fail(EINVAL, name);
	memcpy(request.name, name, length + 1);
	return ioctl(fd, command, &request) ? name_fail(errno, name) : 0;
}

int hrpinn_keep(struct hrpinn *program, const char *name, bool replace)
{
	int ret;

	if (program->fd < 0)
		return fail(EOPNOTSUPP, "only a program in the kernel can be kept under a name");
	ret = hrpinn_name_ioctl(program->fd, HRPINN_IOC_KEEP, name,
				replace ? HRPINN_NAME_REPLACE : 0);
	if (!ret)
		memcpy(program->info.name, name, strlen(name) + 1);
	return ret;
}

int hrpinn_unload(const char *name)
{
	int ret, fd = hrpinn_device_open();

	if (fd < 0)
		return fd;
	ret = hrpinn_name_ioctl(fd, HRPINN_IOC_UNLOAD, name, 0);
	close(fd);
	return ret;
}

static int list(int fd, struct hrpinn_info **infos, size_t *count)
{
	struct hrpinn_ioc_info next = {};

	while (!ioctl(fd, HRPINN_IOC_NEXT, &next)) {
		struct hrpinn_info *grown = reallocarray(*infos, *count + 1, sizeof(*grown));

		if (!grown)
			break;
		*infos = grown;
		hrpinn_describe(&grown[(*count)++], &next);
	}
	return errno == ENOENT ? 0 : hrpinn_device_fail("listing programs");
}

int hrpinn_list(struct hrpinn_info **infos, size_t *count)
{
	int ret, fd = hrpinn_device_open();

	*infos = NULL;
	*count = 0;
	if (fd < 0)
		return fd;
	ret = list(fd, infos, count);
	close(fd);
	if (ret) {
		free(*infos);
		*infos = NULL;
		*count = 0;
	}
	return ret;
}
