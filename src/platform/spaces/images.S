/* Each platform's stub, as cmake/stub.cmake built it: a struct stub_image, and its bytes. */
.macro image name, file
	.section .rodata
	.balign 16
1:	.incbin "\file"
2:
	.section .data.rel.ro, "aw"
	.balign 8
	.globl \name
\name:	.quad 1b, 2b
.endm

	image seccomp_stub, "seccomp_stub.bin"
	image ptrace_stub, "ptrace_stub.bin"
	image kvm_stub, "kvm_stub.bin"

	.section .note.GNU-stack, "", @progbits
