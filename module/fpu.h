/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Two ways to the floating-point unit, for each architecture.
 *
 * hrpinn_fpu_begin() and hrpinn_fpu_end() are the kernel's own, which serves tasks
 * only and does not nest.
 *
 * hrpinn_fpu_save() and hrpinn_fpu_restore() serve any context with preemption off.
 * They put back every bit that the engine can change and tell the kernel nothing, so
 * it does not matter whose values the registers hold: a user's, a section's, another
 * module's, or half of each in the middle of a context switch.
 *
 * Both also set the control register to its defaults. Otherwise the last user's
 * rounding mode would change results, and on riscv a reserved one would make every
 * floating-point instruction illegal.
 */
#ifndef HRPINN_FPU_H
#define HRPINN_FPU_H

#include <linux/preempt.h>
#include <linux/types.h>

#define HRPINN_EACH_OF_32(line)                                                          \
	".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26," \
	"27,28,29,30,31\n" line "\n.endr\n"

#if defined(CONFIG_RISCV)

#include <asm/csr.h>
#include <asm/hwcap.h>

#define HRPINN_FPU_NEEDS "the D extension"
#define HRPINN_CSR_FCSR 0x003
#define HRPINN_EACH_FPR(instruction)                                     \
	".option push\n.option arch, +d\n" HRPINN_EACH_OF_32(instruction \
							     " f\\n, 8 * \\n(%0)") ".option pop"

struct hrpinn_fpu_area {
	u64 registers[32];
	unsigned long fcsr;
	unsigned long status;
};

#define hrpinn_fpu_usable() true
#define hrpinn_fpu_can_nest() true

/* A trap switches the unit off and its return restores that field, but a softirq may find it on. */
static __always_inline void hrpinn_fpu_save(struct hrpinn_fpu_area *area)
{
	area->status = csr_read_set(CSR_SSTATUS, SR_FS);
	asm volatile(HRPINN_EACH_FPR("fsd") : : "r"(area->registers) : "memory");
	area->fcsr = csr_swap(HRPINN_CSR_FCSR, 0);
}

static __always_inline void hrpinn_fpu_restore(struct hrpinn_fpu_area *area)
{
	csr_write(HRPINN_CSR_FCSR, area->fcsr);
	asm volatile(HRPINN_EACH_FPR("fld") : : "r"(area->registers) : "memory");
	csr_clear(CSR_SSTATUS, ~area->status & SR_FS);
}

#ifdef CONFIG_ARCH_HAS_KERNEL_FPU_SUPPORT

#include <linux/fpu.h>

struct hrpinn_fpu {
};

#define hrpinn_fpu_present() kernel_fpu_available()
#define hrpinn_fpu_end(fpu) kernel_fpu_end()

static inline void hrpinn_fpu_begin(struct hrpinn_fpu *fpu)
{
	kernel_fpu_begin();
	csr_write(HRPINN_CSR_FCSR, 0);
}

#else /* Kernels before 6.10 offer tasks nothing either. */

struct hrpinn_fpu {
	struct hrpinn_fpu_area area;
};

#define hrpinn_fpu_present() (IS_ENABLED(CONFIG_FPU) && riscv_isa_extension_available(NULL, d))

static inline void hrpinn_fpu_begin(struct hrpinn_fpu *fpu)
{
	preempt_disable();
	hrpinn_fpu_save(&fpu->area);
}

static inline void hrpinn_fpu_end(struct hrpinn_fpu *fpu)
{
	hrpinn_fpu_restore(&fpu->area);
	preempt_enable();
}

#endif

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

#ifndef CONFIG_ARM64_SME
#define system_supports_sme() false
#endif

#define HRPINN_FPU_NEEDS "FP and Advanced SIMD"
#define HRPINN_EACH_FPR(instruction) \
	".arch_extension simd\n" HRPINN_EACH_OF_32(instruction " q\\n, [%0, 16 * \\n]")

struct hrpinn_fpu {
};

struct hrpinn_fpu_area {
	__uint128_t registers[32];
	u64 fpsr;
	u64 fpcr;
};

#define hrpinn_fpu_present() cpu_have_named_feature(ASIMD)
#define hrpinn_fpu_usable() may_use_simd()
#define hrpinn_fpu_end(fpu) kernel_fpu_end()
/* Writing a NEON register clears the rest of its SVE register. */
#define hrpinn_fpu_can_nest() (!system_supports_sve() && !system_supports_sme())

/* Writing the control register stalls the pipeline of many cores; reading it does not. */
static inline void hrpinn_fpu_begin(struct hrpinn_fpu *fpu)
{
	kernel_fpu_begin();
	if (read_sysreg(fpcr))
		write_sysreg(0, fpcr);
	barrier();
}

static __always_inline void hrpinn_fpu_save(struct hrpinn_fpu_area *area)
{
	area->fpsr = read_sysreg(fpsr);
	area->fpcr = read_sysreg(fpcr);
	if (area->fpcr)
		write_sysreg(0, fpcr);
	asm volatile(HRPINN_EACH_FPR("str") : : "r"(area->registers) : "memory");
}

static __always_inline void hrpinn_fpu_restore(struct hrpinn_fpu_area *area)
{
	asm volatile(HRPINN_EACH_FPR("ldr") : : "r"(area->registers) : "memory");
	write_sysreg(area->fpsr, fpsr);
	if (area->fpcr)
		write_sysreg(area->fpcr, fpcr);
}

#elif defined(CONFIG_X86)

#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#define HRPINN_FPU_NEEDS "AVX2 and FMA"
/* Writing a YMM register clears the rest of its ZMM register. XSAVE leaves out what is not there. */
#define HRPINN_XFEATURES (XFEATURE_MASK_SSE | XFEATURE_MASK_YMM | XFEATURE_MASK_ZMM_Hi256)

struct hrpinn_fpu {
};

/* XSAVE's standard format up to the end of ZMM_Hi256. It must start as zeros. */
struct hrpinn_fpu_area {
	u8 image[1664] __aligned(64);
};

static inline bool hrpinn_fpu_present(void)
{
	return boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_FMA) &&
	       cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL);
}

#define hrpinn_fpu_usable() irq_fpu_usable()
#define hrpinn_fpu_can_nest() true
#define hrpinn_fpu_end(fpu) kernel_fpu_end()

static inline void hrpinn_fpu_begin(struct hrpinn_fpu *fpu)
{
	kernel_fpu_begin_mask(KFPU_MXCSR);
}

static __always_inline void hrpinn_fpu_save(struct hrpinn_fpu_area *area)
{
	static const u32 mxcsr = MXCSR_DEFAULT;

	asm volatile("xsave64 (%0)\nldmxcsr %1"
		     :
		     : "r"(area), "m"(mxcsr), "a"(HRPINN_XFEATURES), "d"(0)
		     : "memory");
}

static __always_inline void hrpinn_fpu_restore(struct hrpinn_fpu_area *area)
{
	asm volatile("xrstor64 (%0)" : : "r"(area), "a"(HRPINN_XFEATURES), "d"(0) : "memory");
}

#else
#error "hrpinn runs on riscv64, arm64 and x86-64"
#endif

#endif /* HRPINN_FPU_H */
