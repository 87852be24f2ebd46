/*
 * /proc/cpuinfo, from the CPUID instruction. A guest can run that itself, so this tells it nothing
 * new, and no host file is read for it.
 */
#include <string.h>
#include <x86intrin.h>

#include "arch/base/cpuid_registers.h"
#include "procfs/cpus.h"

#define LEAF_VENDOR 0
#define LEAF_FEATURES 1
#define LEAF_INTEL_CACHES 4
#define LEAF_MORE_FEATURES 7
#define LEAF_XSAVE 0xd
#define LEAF_EXTENDED_FEATURES 0x80000001
#define LEAF_BRAND 0x80000002
#define LEAF_CACHE 0x80000006
#define LEAF_ADDRESS_SIZES 0x80000008
#define LEAF_AMD_CACHES 0x8000001d
#define BRAND_LEAVES 3

/* The features that user code can use, under Linux's names. */
static const struct feature_word {
	uint32_t leaf, subleaf;
	int reg;
	const char *names[32];
} feature_words[] = {
	{LEAF_FEATURES,
	 0,
	 EDX,
	 {[0] = "fpu",
	  [4] = "tsc",
	  [8] = "cx8",
	  [15] = "cmov",
	  [19] = "clflush",
	  [23] = "mmx",
	  [24] = "fxsr",
	  [25] = "sse",
	  [26] = "sse2",
	  [28] = "ht"}},
	{LEAF_EXTENDED_FEATURES,
	 0,
	 EDX,
	 {[11] = "syscall", [20] = "nx", [22] = "mmxext", [27] = "rdtscp", [29] = "lm"}},
	{LEAF_FEATURES,
	 0,
	 ECX,
	 {[0] = "pni",
	  [1] = "pclmulqdq",
	  [9] = "ssse3",
	  [12] = "fma",
	  [13] = "cx16",
	  [19] = "sse4_1",
	  [20] = "sse4_2",
	  [22] = "movbe",
	  [23] = "popcnt",
	  [25] = "aes",
	  [26] = "xsave",
	  [28] = "avx",
	  [29] = "f16c",
	  [30] = "rdrand",
	  [31] = "hypervisor"}},
	{LEAF_EXTENDED_FEATURES,
	 0,
	 ECX,
	 {[0] = "lahf_lm",
	  [5] = "abm",
	  [6] = "sse4a",
	  [7] = "misalignsse",
	  [8] = "3dnowprefetch",
	  [11] = "xop",
	  [16] = "fma4",
	  [21] = "tbm"}},
	{LEAF_MORE_FEATURES,
	 0,
	 EBX,
	 {[0] = "fsgsbase",
	  [3] = "bmi1",
	  [4] = "hle",
	  [5] = "avx2",
	  [8] = "bmi2",
	  [9] = "erms",
	  [11] = "rtm",
	  [16] = "avx512f",
	  [17] = "avx512dq",
	  [18] = "rdseed",
	  [19] = "adx",
	  [21] = "avx512ifma",
	  [23] = "clflushopt",
	  [24] = "clwb",
	  [28] = "avx512cd",
	  [29] = "sha_ni",
	  [30] = "avx512bw",
	  [31] = "avx512vl"}},
	{LEAF_XSAVE, 1, EAX, {[0] = "xsaveopt", [1] = "xsavec", [2] = "xgetbv1"}},
	{LEAF_MORE_FEATURES, 1, EAX, {[4] = "avx_vnni", [5] = "avx512_bf16"}},
	{LEAF_MORE_FEATURES,
	 0,
	 ECX,
	 {[1] = "avx512vbmi",
	  [6] = "avx512_vbmi2",
	  [8] = "gfni",
	  [9] = "vaes",
	  [10] = "vpclmulqdq",
	  [11] = "avx512_vnni",
	  [12] = "avx512_bitalg",
	  [14] = "avx512_vpopcntdq",
	  [22] = "rdpid",
	  [27] = "movdiri",
	  [28] = "movdir64b"}},
	{LEAF_MORE_FEATURES,
	 0,
	 EDX,
	 {[4] = "fsrm", [8] = "avx512_vp2intersect", [14] = "serialize", [23] = "avx512_fp16"}},
};

struct leaf {
	uint32_t regs[REGISTERS];
};

/* All zero if the CPU lacks it. */
static struct leaf read_leaf(uint32_t number, uint32_t subleaf)
{
	struct leaf leaf = {0};

	__get_cpuid_count(number, subleaf, &leaf.regs[EAX], &leaf.regs[EBX], &leaf.regs[ECX],
			  &leaf.regs[EDX]);
	return leaf;
}

static unsigned field(uint32_t word, int first_bit, int bits)
{
	return (word >> first_bit) & ((1U << bits) - 1);
}

/* The rate of the time-stamp counter, which is the nominal one of the CPU. */
static double measure_megahertz(void)
{
	nanos start = clock_now(), now;
	uint64_t first_count = __rdtsc();

	while ((now = clock_now()) - start < 50 * MICROSECOND)
		;
	return (double)(__rdtsc() - first_count) * MICROSECOND / (double)(now - start);
}

static void append_model(struct text *text, double megahertz)
{
	struct leaf vendor = read_leaf(LEAF_VENDOR, 0);
	uint32_t vendor_name[4] = {vendor.regs[EBX], vendor.regs[EDX], vendor.regs[ECX]};
	uint32_t version = read_leaf(LEAF_FEATURES, 0).regs[EAX];
	unsigned family = field(version, 8, 4) + field(version, 20, 8);
	unsigned model = field(version, 4, 4) | field(version, 16, 4) << 4;
	struct leaf brand[BRAND_LEAVES + 1] = {0};

	for (uint32_t i = 0; i < BRAND_LEAVES; i++)
		brand[i] = read_leaf(LEAF_BRAND + i, 0);
	char *name = (char *)brand + strspn((char *)brand, " ");
	for (size_t length = strlen(name); length > 0 && name[length - 1] == ' '; length--)
		name[length - 1] = '\0';

	text_printf(text,
		    "vendor_id\t: %s\ncpu family\t: %u\nmodel\t\t: %u\nmodel name\t: %s\n"
		    "stepping\t: %u\ncpu MHz\t\t: %.3f\ncache size\t: %u KB\n",
		    (char *)vendor_name, family, model, name, field(version, 0, 4), megahertz,
		    field(read_leaf(LEAF_CACHE, 0).regs[ECX], 16, 16));
}

static void append_features(struct text *text, double megahertz)
{
	uint32_t address_sizes = read_leaf(LEAF_ADDRESS_SIZES, 0).regs[EAX];
	unsigned line_size = field(read_leaf(LEAF_FEATURES, 0).regs[EBX], 8, 8) * 8;

	text_printf(
		text,
		"fpu\t\t: yes\nfpu_exception\t: yes\ncpuid level\t: %u\nwp\t\t: yes\nflags\t\t:",
		read_leaf(LEAF_VENDOR, 0).regs[EAX]);
	for (size_t i = 0; i < ARRAY_SIZE(feature_words); i++) {
		const struct feature_word *word = &feature_words[i];
		uint32_t bits = read_leaf(word->leaf, word->subleaf).regs[word->reg];

		for (size_t bit = 0; bit < ARRAY_SIZE(word->names); bit++) {
			if (word->names[bit] && (bits >> bit & 1))
				text_printf(text, " %s", word->names[bit]);
		}
	}
	text_printf(text,
		    "\nbogomips\t: %.2f\nclflush size\t: %u\ncache_alignment\t: %u\n"
		    "address sizes\t: %u bits physical, %u bits virtual\npower management:\n\n",
		    2 * megahertz, line_size, line_size, field(address_sizes, 0, 8),
		    field(address_sizes, 8, 8));
}

/* The host's topology is not shown: each CPU is one core of one package. */
int cpus_show_info(const struct proc_view *view, struct text *text)
{
	const cpu_set_t *cpus = &view->kernel->options.cpus;
	double megahertz = measure_megahertz();
	AUTO(text) struct text model = {0};
	AUTO(text) struct text features = {0};

	append_model(&model, megahertz);
	append_features(&features, megahertz);
	CPUS_EACH(cpu, cpus)
	{
		text_printf(
			text,
			"processor\t: %ld\n%sphysical id\t: 0\nsiblings\t: %d\ncore id\t\t: %ld\n"
			"cpu cores\t: %d\napicid\t\t: %ld\n%s",
			cpu, text_string(&model), CPU_COUNT(cpus), cpu, CPU_COUNT(cpus), cpu,
			text_string(&features));
	}
	return model.failed || features.failed ? -ENOMEM : 0;
}

bool cpus_describe_cache(unsigned index, struct cpu_cache *cache)
{
	static const char *const types[] = {NULL, "Data", "Instruction", "Unified"};
	/* The two leaves have the same layout, and each vendor's CPUs leave the other's empty. */
	struct leaf leaf = read_leaf(LEAF_INTEL_CACHES, index);

	if (field(leaf.regs[EAX], 0, 5) == 0)
		leaf = read_leaf(LEAF_AMD_CACHES, index);

	unsigned type = field(leaf.regs[EAX], 0, 5);
	*cache = (struct cpu_cache){
		.type = type < ARRAY_SIZE(types) ? types[type] : NULL,
		.level = field(leaf.regs[EAX], 5, 3),
		.line_bytes = field(leaf.regs[EBX], 0, 12) + 1,
		.partitions = field(leaf.regs[EBX], 12, 10) + 1,
		.ways = field(leaf.regs[EBX], 22, 10) + 1,
		.sets = leaf.regs[ECX] + 1,
	};
	return cache->type != NULL;
}
