/* Refused calls that only x86-64 has. See syscalls/refused.c. */
#include "syscalls/table.h"

REFUSED(modify_ldt, ENOSYS, "no 16-bit or 32-bit segments");
REFUSED(iopl, EPERM, NO_MACHINE);
REFUSED(ioperm, EPERM, NO_MACHINE);

/* See UNFILTERED_CALLS. */
#define NO_PROBES "there are no kernel probes; a host that exempts the call from seccomp answers it"
REFUSED(uretprobe, ENOSYS, NO_PROBES);
REFUSED(uprobe, ENOSYS, NO_PROBES);

/* Numbers that Linux reserves and does not implement on x86-64. */
REFUSED(uselib, ENOSYS, OBSOLETE);
REFUSED(_sysctl, ENOSYS, OBSOLETE);
REFUSED(create_module, ENOSYS, OBSOLETE);
REFUSED(get_kernel_syms, ENOSYS, OBSOLETE);
REFUSED(query_module, ENOSYS, OBSOLETE);
REFUSED(getpmsg, ENOSYS, OBSOLETE);
REFUSED(putpmsg, ENOSYS, OBSOLETE);
REFUSED(afs_syscall, ENOSYS, OBSOLETE);
REFUSED(tuxcall, ENOSYS, OBSOLETE);
REFUSED(security, ENOSYS, OBSOLETE);
REFUSED(set_thread_area, ENOSYS, OBSOLETE);
REFUSED(get_thread_area, ENOSYS, OBSOLETE);
REFUSED(epoll_ctl_old, ENOSYS, OBSOLETE);
REFUSED(epoll_wait_old, ENOSYS, OBSOLETE);
REFUSED(vserver, ENOSYS, OBSOLETE);
