# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# How the engine is built, for Kbuild and the Makefile alike. Only the kernels use the
# floating-point unit.

ENGINE_OBJECTS := bind.o bind_double.o bind_network.o job.o machine.o native.o network_ops.o op.o \
	physics_ops.o verify.o verify_flow.o verify_header.o
ENGINE_KERNELS := $(addprefix kernels/, advance.o dense.o double.o fused.o pieces.o plane.o run.o \
	scalar.o)

# A kernel is a leaf that ends in a jump: no frame, no canary and no call of the library.
KERNEL_FLAGS := -O2 -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing \
	-fno-builtin -foptimize-sibling-calls -fomit-frame-pointer -fno-stack-protector
KERNEL_FLAGS_riscv := -mtune=sifive-7-series
KERNEL_FLAGS_x86 := -mavx2 -mfma

# Native code is long stretches without a branch, which need scheduling within the registers.
NATIVE_FLAGS := -w
NATIVE_FLAGS_riscv := -fsched-pressure --param=sched-pressure-algorithm=2 -fsection-anchors \
	-fno-merge-constants -msmall-data-limit=0

# Without this, GCC calls libm for fmaxf(). No address in that file depends on a float's class.
DENSE_FLAGS_riscv := -ffinite-math-only
