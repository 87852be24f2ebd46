#include "arch/sentry/snapshot/cpu.h"

#include <errno.h>

#include "arch/base/cpuid_registers.h"
#include "arch/platform/fpu.h"

/* The bits that stand for instructions of user code. New rows go at the end. */
static const struct {
	uint32_t leaf, subleaf;
	int reg;
	uint32_t instructions;
	const char *examples;
} rows[] = {
	{1, 0, ECX, 0x7ed83203, "SSE4, AVX or AES"},
	{7, 0, EBX, 0xf1af0b39, "AVX2, AVX-512, BMI or SHA"},
	{7, 0, ECX, 0x1a405f62, "an extension of AVX-512"},
	{7, 0, EDX, 0x00804100, "an extension of AVX-512"},
	{7, 1, EAX, 0x008000b7, "AVX-VNNI or SHA-512"},
	{0x80000001, 0, ECX, 0x00210961, "LZCNT or FMA4"},
};

#define XSAVE_WORD (CPU_FEATURE_WORDS - 1)

struct cpu_features cpu_features_here(void)
{
	struct cpu_features features = {.words[XSAVE_WORD] = (uint32_t)fpu_features()};
	unsigned values[REGISTERS] = {0};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		/* CPUID traps to the hypervisor, so each leaf is asked for once. */
		if (i == 0 || rows[i].leaf != rows[i - 1].leaf ||
		    rows[i].subleaf != rows[i - 1].subleaf)
			__cpuid_count(rows[i].leaf, rows[i].subleaf, values[EAX], values[EBX],
				      values[ECX], values[EDX]);
		features.words[i] = values[rows[i].reg] & rows[i].instructions;
	}
	return features;
}

int cpu_features_check(const struct cpu_features *saved, struct error *error)
{
	static const char *const names[] = {"EAX", "EBX", "ECX", "EDX"};
	struct cpu_features here = cpu_features_here();

	for (size_t i = 0; i < CPU_FEATURE_WORDS; i++) {
		uint32_t missing = saved->words[i] & ~here.words[i];

		if (missing && i < ARRAY_SIZE(rows))
			return error_set(
				error, -ENOTSUP,
				"this CPU lacks a feature of the one that the snapshot was made "
				"on, such as %s (CPUID leaf %#x.%u, %s, bits %#x)",
				rows[i].examples, rows[i].leaf, rows[i].subleaf, names[rows[i].reg],
				missing);
		if (missing)
			return error_set(error, -ENOTSUP,
					 "this CPU lacks registers of the one that the snapshot "
					 "was made on (word %zu, bits %#x)",
					 i, missing);
	}
	return 0;
}
