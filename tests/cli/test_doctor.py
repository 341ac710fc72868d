# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl doctor, on made-up machines below $HRPINN_SYSROOT."""

import gzip
import json
import os
import subprocess

import pytest

RELEASE = "5.15.0-starfive"
HEADERS = f"lib/modules/{RELEASE}/build"


class Machine:
    def __init__(self, top, ctl):
        self.top, self.ctl = top, ctl
        self.write("proc/sys/kernel/osrelease", RELEASE + "\n")

    def write(self, name, data=""):
        path = self.top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def compile(self, name, source, *flags):
        path = self.write(name)
        subprocess.run(["cc", *flags, "-o", path, "-xc", "-"], input=source, text=True, check=True)
        return path

    def module(self, name, release):
        magic = f'"vermagic={release} SMP riscv"'
        return self.compile(name, f'__attribute__((section(".modinfo"))) char m[] = {magic};', "-c")

    def headers(self, release=RELEASE, config="CONFIG_SMP=y\n"):
        self.write(f"{HEADERS}/Makefile")
        self.write(f"{HEADERS}/scripts/mod/modpost")
        self.write(f"{HEADERS}/.config", config)
        self.write(
            f"{HEADERS}/include/generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n'
        )

    def device(self, abi):
        """The environment in which /dev/hrpinn answers as a loaded module with this ABI would."""
        self.write("dev/hrpinn")
        self.write("sys/module/hrpinn/refcnt")
        source = f"int ioctl(int fd, long n, int *v) {{ v[0] = {abi}; v[1] = 1; return 0; }}"
        return {"LD_PRELOAD": str(self.compile("device.so", source, "-shared", "-fPIC"))}

    def run(self, *args, status=1, **variables):
        env = {**os.environ, "HRPINN_SYSROOT": str(self.top), **variables}
        return self.ctl("doctor", *args, status=status, env=env)

    def check(self, name, *args, **options):
        found = json.loads(self.run("--json", *args, **options).stdout)[name]
        return f"{found['status']}: {found['finding']}; {found['cure']}"


@pytest.fixture
def machine(tmp_path, ctl):
    return Machine(tmp_path, ctl)


def test_every_complaint_has_a_cure(machine):
    report = json.loads(machine.run("--json").stdout)
    assert all((check["status"] == "ok") == (check["cure"] is None) for check in report.values())
    assert "neither loaded nor installed" in report["module"]["finding"]
    assert "linux-headers" in report["headers"]["cure"]
    assert "no cpufreq" in report["governor"]["finding"]
    assert "CONFIG_PREEMPT_RT" in report["preemption"]["cure"]
    assert "CONFIG_DEBUG_INFO_BTF" in report["btf"]["cure"]


def test_installed_module_wants_loading(machine):
    machine.module(f"lib/modules/{RELEASE}/updates/dkms/hrpinn.ko", RELEASE)
    assert "modprobe hrpinn" in machine.check("module")


def test_module_left_behind_by_a_kernel_upgrade(machine):
    machine.module("lib/modules/5.10.0/extra/hrpinn.ko", "5.10.0")
    assert f"magic 5.10.0, but the running kernel is {RELEASE}" in machine.check("module")


def test_version_magic_that_lacks_the_vendor_suffix(machine):
    path = machine.module("it's $HOME/hrpinn.ko", "5.15.0")
    assert "magic 5.15.0, but" in machine.check("module", "--module", path)


def test_file_that_is_no_module(machine):
    assert "no version magic" in machine.check("module", "--module", machine.write("a.ko", "text"))
    assert "b.ko: No such file" in machine.run("--module", "b.ko").stderr


def test_enforced_signatures(machine):
    machine.module(f"lib/modules/{RELEASE}/updates/hrpinn.ko", RELEASE)
    machine.write("sys/module/module/parameters/sig_enforce", "Y\n")
    assert "mokutil" in machine.check("module")


def test_headers(machine):
    machine.headers()
    machine.write("proc/config.gz", gzip.compress(b"CONFIG_SMP=y\n"))
    assert machine.check("headers").startswith("ok")
    machine.headers(config="CONFIG_SMP=y\nCONFIG_DEBUG_INFO_BTF_MODULES=y\n")
    assert "differ in CONFIG_DEBUG_INFO_BTF_MODULES" in machine.check("headers")
    machine.headers(release="5.15.0")
    assert "version magic 5.15.0, but" in machine.check("headers")
    (machine.top / HEADERS / "scripts/mod/modpost").unlink()
    assert "modules_prepare" in machine.check("headers")


def test_abi(machine):
    assert machine.check("device", status=0, **machine.device(1)).startswith("ok")
    assert "the module has ABI 99" in machine.check("device", **machine.device(99))


def test_governor(machine):
    path = "sys/devices/system/cpu/cpu0/cpufreq"
    machine.write(f"{path}/scaling_governor", "ondemand\n")
    assert 'CPU 0 has "ondemand"' in machine.check("governor")
    machine.write(f"{path}/scaling_governor", "performance\n")
    for name in ("cpuinfo_max_freq", "scaling_max_freq"):
        machine.write(f"{path}/{name}", "1250000\n")
    assert "ok: performance, up to 1250 MHz" in machine.check("governor")


def test_tracing_is_explained_step_by_step(machine):
    assert "no tracepoints; boot Debian's kernel" in machine.check("tracing")
    for name, text, finding in [
        ("proc/filesystems", "nodev\ttracefs\n", "mount -t tracefs"),
        ("sys/kernel/tracing/events/enable", "", "cannot attach BPF"),
        ("sys/kernel/tracing/uprobe_events", "", "cannot attach BPF"),
        ("proc/sys/kernel/unprivileged_bpf_disabled", "", "none of hrpinn's"),
        ("sys/kernel/tracing/events/hrpinn/enable", "", "ok: "),
    ]:
        machine.write(name, text)
        assert finding in machine.check("tracing")


def test_the_interrupt_and_ports_take_privilege(machine):
    assert "no loaded module" in machine.check("interrupt")
    machine.write("sys/module/hrpinn/parameters/interrupt_overhead_ns", "4200\n")
    machine.write("proc/self/status", "CapEff:\t0000000000800000\n")
    assert "CAP_SYS_ADMIN" in machine.check("interrupt")
    assert "CAP_SYS_RAWIO" in machine.check("ports")
    machine.write("proc/self/status", "CapEff:\t000001ffffffffff\n")
    assert "ok: loops run in it; one costs 4200 ns" in machine.check("interrupt")
    assert machine.check("ports").startswith("ok")
    machine.write("proc/cpuinfo", "Features\t: fp asimd sve\n")
    assert "SVE" in machine.check("interrupt")


MODULES = f"lib/modules/{RELEASE}/modules.dep"


@pytest.mark.parametrize(
    ("check", "steps"),
    [
        ("gpio", [("CONFIG_GPIOLIB", "sys/bus/gpio/devices/gpiochip0", "")]),
        (
            "pwm",
            [
                ("Debian 13 has no driver", "sys/class/pwm/pwmchip0", ""),
                ("overlay", "sys/firmware/devicetree/base/rig/compatible", "hrpinn,ports\0"),
            ],
        ),
        (
            "iio",
            [
                ("CONFIG_IIO", MODULES, "updates/dkms/hrpinn_iio.ko.xz:\n"),
                ("ads1015", "sys/bus/iio/devices/iio:device0/name", ""),
            ],
        ),
        (
            "can",
            [
                ("CONFIG_CAN_DEV", "sys/module/hrpinn_can/refcnt", ""),
                ("gs_usb", "sys/class/net/can0/type", "280\n"),
            ],
        ),
        (
            "power",
            [
                ("CONFIG_INA2XX_ADC", MODULES, "kernel/drivers/iio/adc/ina2xx-adc.ko.xz:\n"),
                ("modprobe ina2xx-adc;", "sys/bus/iio/devices/iio:device0/in_power2_raw", ""),
            ],
        ),
    ],
)
def test_each_cure_leads_on(machine, check, steps):
    for cure, name, text in steps:
        assert cure in machine.check(check)
        machine.write(name, text)
    assert machine.check(check).startswith("ok")


def test_native_builds(machine):
    assert "install gcc" in machine.check("native", CC="no-such-compiler")
    assert "not for this kernel" in machine.check("native")
    machine.headers()
    assert machine.check("native").startswith("ok")
    machine.write("sys/module/module/parameters/sig_enforce", "Y\n")
    assert "unsigned" in machine.check("native")


def test_file_name_cannot_drive_the_terminal(machine):
    assert "\x1b" not in machine.run("--module", machine.module("\x1b[2J.ko", RELEASE)).stdout
