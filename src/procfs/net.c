/* /proc/net and /proc/sys/net. */
#include "procfs/tables.h"

const struct proc_entry proc_net_entries[] = {
	{0},
};

const struct proc_entry proc_sys_net_entries[] = {
	{0},
};
