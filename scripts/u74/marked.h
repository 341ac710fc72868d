/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Starts a static program at run(), without the C library's start-up, which would be traced too. */
#ifndef HRPINN_U74_MARKED_H
#define HRPINN_U74_MARKED_H

int run(void);

char thread_data[4096];

__asm__(".globl _start\n_start: lla tp, thread_data\n call run\n li a7, 93\n ecall");

__attribute__((noipa)) void u74_begin(void)
{
}

__attribute__((noipa)) void u74_end(void)
{
}

#endif /* HRPINN_U74_MARKED_H */
