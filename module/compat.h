/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Every difference between kernel versions and architectures. */
#ifndef HRPINN_COMPAT_H
#define HRPINN_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/preempt.h>
#include <linux/version.h>

#if !defined(CONFIG_64BIT) || defined(CONFIG_CPU_BIG_ENDIAN)
#error "hrpinn needs a 64-bit little-endian kernel"
#endif

#ifndef CONFIG_PERF_EVENTS
#error "hrpinn needs a kernel with CONFIG_PERF_EVENTS"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
/* Renamed, in case a vendor or a stable release has taken in the real one. */
#define hrtimer_setup hrpinn_hrtimer_setup
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/*
 * hrpinn_fpu_begin() also puts the control register back to its defaults.
 * Otherwise the last user's rounding mode would change results, and on riscv a
 * reserved one would make every floating-point instruction illegal.
 */
#if defined(CONFIG_RISCV)

#include <asm/csr.h>
#include <asm/hwcap.h>

#define HRPINN_FPU_NEEDS "the D extension"
#define HRPINN_CSR_FCSR 0x003

#ifdef CONFIG_ARCH_HAS_KERNEL_FPU_SUPPORT

#include <linux/fpu.h>

struct hrpinn_fpu {
};

#define hrpinn_fpu_present() kernel_fpu_available()
#define hrpinn_fpu_take(fpu) kernel_fpu_begin()
#define hrpinn_fpu_end(fpu) kernel_fpu_end()

#else

/*
 * These kernels leave a task's values in the registers while it is in the
 * kernel, with the unit switched off. Putting every bit back before preemption
 * resumes keeps their lazy saving right, whoever the values belong to.
 */
struct hrpinn_fpu {
	u64 registers[32];
	unsigned long fcsr;
};

#define hrpinn_fpu_present() (IS_ENABLED(CONFIG_FPU) && riscv_isa_extension_available(NULL, d))

#define HRPINN_EACH_FPR(instruction)                                                     \
	".option push\n.option arch, +d\n"                                               \
	".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26," \
	"27,28,29,30,31\n" instruction " f\\n, 8 * \\n(%0)\n.endr\n.option pop"

static inline void hrpinn_fpu_take(struct hrpinn_fpu *fpu)
{
	preempt_disable();
	csr_set(CSR_SSTATUS, SR_FS);
	asm volatile(HRPINN_EACH_FPR("fsd") : : "r"(fpu->registers) : "memory");
	fpu->fcsr = csr_read(HRPINN_CSR_FCSR);
}

static inline void hrpinn_fpu_end(struct hrpinn_fpu *fpu)
{
	csr_write(HRPINN_CSR_FCSR, fpu->fcsr);
	asm volatile(HRPINN_EACH_FPR("fld") : : "r"(fpu->registers) : "memory");
	csr_clear(CSR_SSTATUS, SR_FS);
	preempt_enable();
}

#endif

#define hrpinn_fpu_usable() true

static inline void hrpinn_fpu_begin(struct hrpinn_fpu *fpu)
{
	hrpinn_fpu_take(fpu);
	csr_write(HRPINN_CSR_FCSR, 0);
}

#elif defined(CONFIG_ARM64)

#include <asm/cpufeature.h>
#include <asm/simd.h>

#ifdef CONFIG_ARCH_HAS_KERNEL_FPU_SUPPORT
#include <linux/fpu.h>
#else
#include <asm/neon.h>
#define kernel_fpu_begin() kernel_neon_begin()
#define kernel_fpu_end() kernel_neon_end()
#endif

#define HRPINN_FPU_NEEDS "FP and Advanced SIMD"

struct hrpinn_fpu {
};

#define hrpinn_fpu_present() cpu_have_named_feature(ASIMD)
#define hrpinn_fpu_usable() may_use_simd()
#define hrpinn_fpu_end(fpu) kernel_fpu_end()

static inline void hrpinn_fpu_begin(struct hrpinn_fpu *fpu)
{
	kernel_fpu_begin();
	/* Writing it stalls the pipeline of many cores; reading it does not. */
	if (read_sysreg(fpcr))
		write_sysreg(0, fpcr);
	barrier();
}

#elif defined(CONFIG_X86)

#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#define HRPINN_FPU_NEEDS "AVX2 and FMA"

struct hrpinn_fpu {
};

static inline bool hrpinn_fpu_present(void)
{
	return boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_FMA) &&
	       cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL);
}

#define hrpinn_fpu_usable() irq_fpu_usable()
#define hrpinn_fpu_begin(fpu) kernel_fpu_begin_mask(KFPU_MXCSR)
#define hrpinn_fpu_end(fpu) kernel_fpu_end()

#else
#error "hrpinn runs on riscv64, arm64 and x86-64"
#endif

#endif /* HRPINN_COMPAT_H */
