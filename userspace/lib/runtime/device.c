// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reaches /dev/hrpinn, and says what to do when it cannot. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/handle.h"

static int open_fail(void)
{
	switch (errno) {
	case ENOENT:
	case ENODEV:
	case ENXIO:
		return fail(ENODEV, "%s: the module is not loaded; run \"sudo modprobe hrpinn\"",
			    HRPINN_DEVICE);
	case EACCES:
	case EPERM:
		return fail(errno, "%s: %m; run as root, or join the group that owns the device",
			    HRPINN_DEVICE);
	default:
		return fail(errno, "%s: %m", HRPINN_DEVICE);
	}
}

int hrpinn_device_open(void)
{
	struct hrpinn_ioc_version version = {};
	int fd = open(HRPINN_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return open_fail();
	if (ioctl(fd, HRPINN_IOC_NEWEST, &version))
		ioctl(fd, HRPINN_IOC_VERSION, &version);
	if (version.abi == HRPINN_ABI_VERSION && version.program >= HRPINN_PROGRAM_VERSION_2)
		return fd;

	close(fd);
	return fail(EPROTO, "%s: found ABI %u and program format %u, expected %u and %u; %s",
		    HRPINN_DEVICE, version.abi, version.program, HRPINN_ABI_VERSION,
		    HRPINN_PROGRAM_VERSION_2, "install the module and the tools from one release");
}

int hrpinn_device_fail(const char *action)
{
	if (errno == EDQUOT)
		return fail(EDQUOT,
			    "%s: over this user's memory limit; unload programs, or raise %s",
			    action, "/sys/module/hrpinn/parameters/memory_limit_mb");
	return fail(errno, "%s: %m", action);
}
