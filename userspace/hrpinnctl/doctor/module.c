// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Why the module does not build, does not load, or cannot be reached. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "hrpinnctl/doctor/doctor.h"
#include "support/host/host.h"
#include "uapi/hrpinn.h"

#define LINE_SIZE 256
#define INSTALLED "/lib/modules/%s/{updates,updates/dkms,extra}/hrpinn.ko*"
#define REBUILD                                                                            \
	"build it for the running kernel: \"dkms autoinstall\" as root, or in the source " \
	"\"make module\" and then \"make module-install\" as root"
#define ONE_RELEASE                                                                     \
	"install the module and the tools from one release, then \"rmmod hrpinn\" and " \
	"\"modprobe hrpinn\""
#define GET_HEADERS                                                                                \
	"install the headers of exactly this kernel (apt-get install linux-headers-$(uname -r)), " \
	"or build the kernel yourself and give \"make module\" its tree as KDIR"

/* What a shell @script prints about $FILE, or NULL for nothing. Such files may be compressed. */
static char *ask_about(const char *file, const char *script)
{
	char *text = NULL;
	size_t size = 0;
	FILE *output;

	setenv("FILE", file, true);
	output = popen(script, "re");
	if (!output)
		return NULL;
	if (getdelim(&text, &size, '\0', output) < 0) {
		free(text);
		text = NULL;
	}
	pclose(output);
	return text;
}

static struct diagnosis diagnose_file(const char *file, const char *how_to_load)
{
	char *magic __autofree =
		ask_about(file, "PATH=$PATH:/sbin modinfo -F vermagic -- \"$FILE\" 2>/dev/null");
	char enforced[HOST_WORD_SIZE];

	if (!magic)
		return AILING(HEALTH_PROBLEM, "install kmod if modinfo is missing; else " REBUILD,
			      "modinfo finds no version magic in %s", file);
	magic[strcspn(magic, "\n ")] = '\0';
	if (strcmp(magic, kernel_release()))
		return AILING(HEALTH_PROBLEM, REBUILD,
			      "%s has version magic %s, but the running kernel is %s", file, magic,
			      kernel_release());
	if (host_read(enforced, sizeof(enforced), "/sys/module/module/parameters/sig_enforce") &&
	    *enforced == 'Y')
		return AILING(HEALTH_PROBLEM,
			      "enrol the key that DKMS signs with (mokutil --import "
			      "/var/lib/dkms/mok.pub), reboot, and load the module",
			      "%s is not loaded, and this kernel takes only signed modules", file);
	return AILING(HEALTH_PROBLEM, how_to_load, "%s suits this kernel but is not loaded", file);
}

struct diagnosis diagnose_module(const char *file)
{
	char *installed __autofree = first_match(host_path(INSTALLED, kernel_release()));

	if (machine_has(host_path("/sys/module/hrpinn")))
		return HEALTHY("loaded into Linux %s", kernel_release());
	if (file)
		return diagnose_file(file, "run insmod on it as root; if that fails, see dmesg");
	if (!installed)
		installed = first_match(host_path(INSTALLED, "*"));
	if (installed)
		return diagnose_file(installed,
				     "run \"modprobe hrpinn\" as root; if that fails, see dmesg");
	return AILING(HEALTH_PROBLEM,
		      "install hrpinn-dkms, or " REBUILD "; \"--backend user\" needs no module",
		      "neither loaded nor installed for Linux %s", kernel_release());
}

/* An option that changes struct module or the version magic and is set in only one config. */
static const char *differing_option(const char *ours, const char *theirs)
{
	static const char *const options[] = {
		"SMP",
		"PREEMPT_BUILD",
		"PREEMPT_RT",
		"MODULE_UNLOAD",
		"MODVERSIONS",
		"MODULE_SIG",
		"KALLSYMS",
		"TRACEPOINTS",
		"BPF_EVENTS",
		"KPROBES",
		"JUMP_LABEL",
		"DEBUG_INFO_BTF_MODULES",
		"EVENT_TRACING",
		"FTRACE_MCOUNT_RECORD",
		"DYNAMIC_DEBUG_CORE",
		"DEBUG_SPINLOCK",
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		char *line __autofree = xasprintf("CONFIG_%s=y", options[i]);

		if (!strstr(ours, line) != !strstr(theirs, line))
			return options[i];
	}
	return NULL;
}

static char *read_config(char *pattern)
{
	char *path __autofree = first_match(pattern);

	return path ? ask_about(path, "zcat -f <\"$FILE\" 2>/dev/null") : NULL;
}

struct diagnosis diagnose_headers(void)
{
	char *tree __autofree = xasprintf("/lib/modules/%s/build", kernel_release());
	char *config __autofree = read_config(host_path("%s/.config", tree));
	char *running __autofree =
		read_config(host_path("/{proc/config.gz,boot/config-%s}", kernel_release()));
	char line[LINE_SIZE], version[LINE_SIZE];
	const char *option;

	if (!machine_has(host_path("%s/Makefile", tree)))
		return AILING(HEALTH_NOTE, GET_HEADERS,
			      "%s is missing, so the module cannot be built here", tree);
	if (!config || !machine_has(host_path("%s/scripts/mod/modpost", tree)) ||
	    !host_read(line, sizeof(line), "%s/include/generated/utsrelease.h", tree) ||
	    sscanf(line, "#define UTS_RELEASE \"%[^\"]", version) != 1)
		return AILING(HEALTH_NOTE, "run \"make modules_prepare\" there, or " GET_HEADERS,
			      "%s lacks .config, utsrelease.h or modpost", tree);
	if (strcmp(version, kernel_release()))
		return AILING(HEALTH_NOTE, GET_HEADERS,
			      "%s would give version magic %s, but the running kernel is %s", tree,
			      version, kernel_release());
	option = running ? differing_option(config, running) : NULL;
	if (option)
		return AILING(HEALTH_NOTE, GET_HEADERS,
			      "%s and the running kernel differ in CONFIG_%s, so a module built "
			      "there may be refused",
			      tree, option);
	return HEALTHY("%s matches the running kernel", tree);
}

static bool can_run(const char *variable, const char *program)
{
	char *found __autofree =
		ask_about(getenv(variable) ?: program, "set -- $FILE; command -v \"$1\"");

	return found;
}

struct diagnosis diagnose_native(void)
{
	struct diagnosis headers = diagnose_headers();
	bool has_headers = headers.health == HEALTH_OK;

	diagnosis_release(&headers);
	if (!can_run("CC", "cc") || !can_run("MAKE", "make"))
		return AILING(HEALTH_NOTE, "apt-get install gcc libc6-dev make",
			      "no C compiler or no make, so models run only in the interpreter");
	if (!has_headers)
		return AILING(HEALTH_NOTE,
			      "see \"headers\"; or build the module on another machine",
			      "native code builds for a process, but not for this kernel");
	if (machine_file_has("1", "/proc/sys/kernel/modules_disabled") ||
	    machine_file_has("Y", "/sys/module/module/parameters/sig_enforce"))
		return AILING(HEALTH_NOTE,
			      "export each model's module, then sign it or load it while booting",
			      "this kernel refuses new or unsigned modules, as native code needs");
	return HEALTHY("a compiler and the kernel's headers are here");
}

static struct diagnosis diagnose_refusal(int error)
{
	if (error == EACCES || error == EPERM)
		return AILING(
			HEALTH_PROBLEM,
			"run as root, or install the udev rule, join its group (adduser $USER "
			"hrpinn) and log in again",
			"this user has no permission to open " HRPINN_DEVICE);
	return AILING(HEALTH_PROBLEM,
		      "load the module; inside a container, pass the device in as well",
		      HRPINN_DEVICE ": %s", strerror(error));
}

struct diagnosis diagnose_device(void)
{
	char *path __autofree = host_path("%s", HRPINN_DEVICE);
	struct hrpinn_ioc_version version = {};
	int fd = open(path, O_RDWR | O_CLOEXEC);
	bool newest;
	int ret;

	if (fd < 0)
		return diagnose_refusal(errno);
	newest = !ioctl(fd, HRPINN_IOC_NEWEST, &version);
	ret = ioctl(fd, HRPINN_IOC_VERSION, &version);
	close(fd);
	if (ret)
		return AILING(HEALTH_PROBLEM, "remove that file, then load the module again",
			      HRPINN_DEVICE " is not the module's device");
	if (version.abi != HRPINN_ABI_VERSION || version.program != HRPINN_PROGRAM_VERSION)
		return AILING(
			HEALTH_PROBLEM, ONE_RELEASE,
			"the module has ABI %u and program format %u; hrpinnctl has %u and %u",
			version.abi, version.program, HRPINN_ABI_VERSION, HRPINN_PROGRAM_VERSION);
	if (!newest)
		return AILING(
			HEALTH_PROBLEM, ONE_RELEASE,
			"the module is older than hrpinnctl, and takes only programs of format 1");
	return HEALTHY(HRPINN_DEVICE " opens and has ABI %u", version.abi);
}
