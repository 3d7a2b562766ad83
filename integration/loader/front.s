# A front library. Each export jumps through a record of two words: its target and its name.
# Binding is lazy because other libraries' constructors call HIP before a preloaded library's own would run.
# Only jumps lie between caller and target, so the target sees the caller's arguments and return address.

.macro export name
    .data
    .balign 8
1:  .quad .Lbind, 2f
    .section .rodata
2:  .asciz "\name"
    .text
    .balign 16
    .globl \name
    .type \name, @function
\name:
    lea 1b(%rip), %r11
    jmp *(%r11)
    .size \name, . - \name
.endm

    .text
.Lbind:
    .cfi_startproc
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r11
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    sub $136, %rsp
    .cfi_adjust_cfa_offset 136
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16*\n(%rsp)
    .endr

    mov $FRONT, %edi
    mov 8(%r11), %rsi
    call hipskip_bind@PLT
    mov 136(%rsp), %r11
    mov %rax, (%r11)

    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16*\n(%rsp), %xmm\n
    .endr
    add $136, %rsp
    .cfi_adjust_cfa_offset -136
    .irp register, r11, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *(%r11)
    .cfi_endproc

