#include "procfs/cpus.h"

#define CPUS_PER_DIGIT 4
#define DIGITS_PER_GROUP 8

long cpus_next(const cpu_set_t *cpus, long from)
{
	for (long cpu = from; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, cpus))
			return cpu;
	}
	return -1;
}

void cpus_append_list(struct text *text, const cpu_set_t *cpus)
{
	const char *separator = "";

	for (long first = cpus_next(cpus, 0); first >= 0;) {
		long last = first;

		while (cpus_next(cpus, last + 1) == last + 1)
			last++;
		text_printf(text, "%s%ld", separator, first);
		if (last > first)
			text_printf(text, "-%ld", last);
		separator = ",";
		first = cpus_next(cpus, last + 1);
	}
}

void cpus_append_mask(struct text *text, const cpu_set_t *cpus, const cpu_set_t *all)
{
	long highest = 0;

	CPUS_EACH(cpu, all)
	highest = cpu;
	for (long digit = highest / CPUS_PER_DIGIT; digit >= 0; digit--) {
		unsigned value = 0;

		for (int bit = 0; bit < CPUS_PER_DIGIT; bit++)
			value |= (CPU_ISSET(digit * CPUS_PER_DIGIT + bit, cpus) ? 1U : 0) << bit;
		text_printf(text, "%x%s", value, digit && digit % DIGITS_PER_GROUP == 0 ? "," : "");
	}
}
