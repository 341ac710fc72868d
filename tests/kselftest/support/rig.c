// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "rig.h"

#define FILES "/sys/kernel/debug/hrpinn_rig/"
#define DRIVER "/sys/bus/platform/drivers/hrpinn-rig/"
#define NO_RIG 77

void rig_load(void)
{
	int status = system("tests/driver/rig/load");

	if (WEXITSTATUS(status) == NO_RIG) {
		puts("1..0 # SKIP this kernel lacks GPIO, PWM, IIO or CAN");
		exit(0);
	}
	MUST(!status);
}

bool rig_has_pwm(void)
{
	return !access("/sys/firmware/devicetree/base/hrpinn-ports", F_OK);
}

int rig_bind(bool bound)
{
	return write_text(bound ? DRIVER "bind" : DRIVER "unbind", "hrpinn-rig");
}

void rig_set(const char *name, long value)
{
	char *path __autofree = xasprintf(FILES "%s", name);
	char *text __autofree = xasprintf("%ld", value);

	MUST(!write_text(path, text));
}

uint64_t rig_get(const char *name)
{
	char *path __autofree = xasprintf(FILES "%s", name);

	return read_number(path);
}

const struct rig_log *rig_log(void)
{
	static struct rig_log log;
	int fd = open(FILES "log", O_RDONLY);

	MUST(read(fd, &log, sizeof(log)) == sizeof(log));
	close(fd);
	return &log;
}

int can_socket(void)
{
	struct sockaddr_can address = { .can_family = AF_CAN,
					.can_ifindex = (int)if_nametoindex("vcan0") };
	int fd = socket(AF_CAN, SOCK_RAW | SOCK_NONBLOCK, CAN_RAW);

	MUST(fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}
