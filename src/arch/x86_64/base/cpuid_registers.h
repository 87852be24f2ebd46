/* The CPUID instruction, and an index for each register of its answer. */
#pragma once

#include <cpuid.h>

enum {
	EAX,
	EBX,
	ECX,
	EDX,
	REGISTERS
};
