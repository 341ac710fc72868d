# SPDX-License-Identifier: GPL-2.0 OR MIT
# quant scores as the paper does and repeats its starting states. Neither needs BLAS.
$(O)/bin/hrpinnctl: $(call objects,userspace/lib/train/discovery.c userspace/lib/train/twister.c)
