// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Why the module does not build, does not load, or cannot be reached. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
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
#define GET_HEADERS                                                                                \
	"install the headers of exactly this kernel (apt-get install linux-headers-$(uname -r)), " \
	"or build the kernel yourself and give \"make module\" its tree as KDIR"

static const char *release(void)
{
	static char text[LINE_SIZE];

	host_read(text, sizeof(text), "/proc/sys/kernel/osrelease");
	return text;
}

/* The first file that a host_path() matches, or NULL. Frees @pattern. */
static char *first_match(char *pattern)
{
	char *path = NULL;
	glob_t matches;

	if (!glob(pattern, GLOB_BRACE, NULL, &matches))
		path = xstrdup(matches.gl_pathv[0]);
	globfree(&matches);
	free(pattern);
	return path;
}

static bool exists(char *pattern)
{
	char *path __autofree = first_match(pattern);

	return path;
}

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
	if (strcmp(magic, release()))
		return AILING(HEALTH_PROBLEM, REBUILD,
			      "%s has version magic %s, but the running kernel is %s", file, magic,
			      release());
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
	char *installed __autofree = first_match(host_path(INSTALLED, release()));

	if (exists(host_path("/sys/module/hrpinn")))
		return HEALTHY("loaded into Linux %s", release());
	if (file)
		return diagnose_file(file, "run insmod on it as root; if that fails, see dmesg");
	if (!installed)
		installed = first_match(host_path(INSTALLED, "*"));
	if (installed)
		return diagnose_file(installed,
				     "run \"modprobe hrpinn\" as root; if that fails, see dmesg");
	return AILING(HEALTH_PROBLEM,
		      "install hrpinn-dkms, or " REBUILD "; \"--backend user\" needs no module",
		      "neither loaded nor installed for Linux %s", release());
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
	char *tree __autofree = xasprintf("/lib/modules/%s/build", release());
	char *config __autofree = read_config(host_path("%s/.config", tree));
	char *running __autofree =
		read_config(host_path("/{proc/config.gz,boot/config-%s}", release()));
	char line[LINE_SIZE], version[LINE_SIZE];
	const char *option;

	if (!exists(host_path("%s/Makefile", tree)))
		return AILING(HEALTH_NOTE, GET_HEADERS,
			      "%s is missing, so the module cannot be built here", tree);
	if (!config || !exists(host_path("%s/scripts/mod/modpost", tree)) ||
	    !host_read(line, sizeof(line), "%s/include/generated/utsrelease.h", tree) ||
	    sscanf(line, "#define UTS_RELEASE \"%[^\"]", version) != 1)
		return AILING(HEALTH_NOTE, "run \"make modules_prepare\" there, or " GET_HEADERS,
			      "%s lacks .config, utsrelease.h or modpost", tree);
	if (strcmp(version, release()))
		return AILING(HEALTH_NOTE, GET_HEADERS,
			      "%s would give version magic %s, but the running kernel is %s", tree,
			      version, release());
	option = running ? differing_option(config, running) : NULL;
	if (option)
		return AILING(HEALTH_NOTE, GET_HEADERS,
			      "%s and the running kernel differ in CONFIG_%s, so a module built "
			      "there may be refused",
			      tree, option);
	return HEALTHY("%s matches the running kernel", tree);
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
	int ret;

	if (fd < 0)
		return diagnose_refusal(errno);
	ret = ioctl(fd, HRPINN_IOC_VERSION, &version);
	close(fd);
	if (ret)
		return AILING(HEALTH_PROBLEM, "remove that file, then load the module again",
			      HRPINN_DEVICE " is not the module's device");
	if (version.abi != HRPINN_ABI_VERSION || version.program != HRPINN_PROGRAM_VERSION)
		return AILING(
			HEALTH_PROBLEM,
			"install the module and the tools from one release, then \"rmmod "
			"hrpinn\" and \"modprobe hrpinn\"",
			"the module has ABI %u and program format %u; hrpinnctl has %u and %u",
			version.abi, version.program, HRPINN_ABI_VERSION, HRPINN_PROGRAM_VERSION);
	return HEALTHY(HRPINN_DEVICE " opens and has ABI %u", version.abi);
}
