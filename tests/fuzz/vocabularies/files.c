/* Calls on the files of the working directory. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/falloc.h>
#include <linux/openat2.h>
#include <linux/posix_acl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "support/phrases.h"

#define OFFSET NUMBERS(0, 3, 4096, 65530, 200000, 1200000)
#define OWNER NUMBERS(0, 1000, -1, 7)
#define MODE NUMBERS(0644, 0777, 0700, 0, 06755, 01777)
#define ATTRIBUTE TEXTS("user.a", "user.b", "trusted.a", "user.overlay.opaque", "security.a")
#define ACL_NAME TEXTS("system.posix_acl_access", "system.posix_acl_default")

struct access_list {
	uint32_t version;
	struct {
		uint16_t tag, access;
		uint32_t id;
	} entries[5];
};

/* clang-format off */
#define RANGE                                                                                      \
	OBJECTS(struct flock, {F_RDLCK}, {F_WRLCK}, {F_UNLCK}, {F_RDLCK, 0, 2, 5},                 \
		{F_WRLCK, 0, 4, 9}, {F_UNLCK, 0, 5, 1}, {F_WRLCK, SEEK_END, 0, -2})

VOCABULARY(about_files,
	{SYS_openat, {HERE, PATH, NUMBERS(O_RDONLY, O_RDWR, O_WRONLY | O_APPEND, O_PATH | O_NOFOLLOW,
					  O_RDONLY | O_NONBLOCK, O_ACCMODE)}},
	{SYS_openat, {HERE, PATH, NUMBERS(O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_TRUNC,
					  O_RDWR | O_CREAT | O_EXCL, O_RDWR | O_TMPFILE), MODE}},
	{SYS_openat, {HERE, PATH, NUMBERS(O_RDWR | O_CREAT), NUMBERS(0644)}, true},
	{SYS_pwrite64, {RESULT, TEXTS("written"), SIZE, OFFSET}, true},
	{SYS_close, {RESULT}},
	{SYS_openat, {HERE, PATH, NUMBERS(O_RDONLY | O_NONBLOCK)}, true},
	{SYS_getdents64, {RESULT, OUTPUT, NUMBERS(4096, 64)}, true},
	{SYS_read, {RESULT, OUTPUT, SIZE}},
	{SYS_openat2, {DESCRIPTOR, TEXTS("f", "..", "../l", "/f"),
		       OBJECTS(struct open_how, {.resolve = RESOLVE_BENEATH},
			       {.resolve = RESOLVE_IN_ROOT},
			       {.resolve = RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS}), LENGTH}},
	{SYS_close, {DESCRIPTOR}},
	{SYS_dup3, {DESCRIPTOR, DESCRIPTOR, NUMBERS(0, O_CLOEXEC)}},
	{SYS_read, {DESCRIPTOR, OUTPUT, SIZE}},
	{SYS_pread64, {DESCRIPTOR, OUTPUT, SIZE, OFFSET}},
	{SYS_write, {DESCRIPTOR, TEXTS("some text\n", "\3", "\4"), SIZE}},
	{SYS_pwrite64, {DESCRIPTOR, TEXTS("other text"), SIZE, OFFSET}},
	{SYS_lseek, {DESCRIPTOR, OFFSET, NUMBERS(SEEK_SET, SEEK_CUR, SEEK_END, SEEK_DATA, SEEK_HOLE)}},
	{SYS_getdents64, {DESCRIPTOR, OUTPUT, NUMBERS(4096, 64, 24)}},
	{SYS_ftruncate, {DESCRIPTOR, OFFSET}},
	{SYS_truncate, {PATH, OFFSET}},
	{SYS_fallocate, {DESCRIPTOR, NUMBERS(0, FALLOC_FL_KEEP_SIZE,
					     FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE), OFFSET, SIZE}},
	{SYS_copy_file_range, {DESCRIPTOR, ZERO, DESCRIPTOR, ZERO, SIZE}},
	{SYS_sendfile, {DESCRIPTOR, DESCRIPTOR, ZERO, SIZE}},
	{SYS_mmap, {NUMBERS(0x200000, 0x202000), NUMBERS(8192),
		    NUMBERS(PROT_READ, PROT_READ | PROT_WRITE),
		    NUMBERS(MAP_FIXED | MAP_SHARED, MAP_FIXED | MAP_PRIVATE), DESCRIPTOR}},
	{SYS_munmap, {NUMBERS(0x200000, 0x202000), NUMBERS(8192)}},
	{SYS_fsync, {DESCRIPTOR}},
	{SYS_fdatasync, {DESCRIPTOR}},
	{SYS_syncfs, {DESCRIPTOR}},
	{SYS_faccessat2, {HERE, PATH, BELOW(8), NUMBERS(0, AT_EACCESS)}},
	/* Much is done to one file, so that each call finds it open. */
	{SYS_openat, {HERE, PATH, NUMBERS(O_RDWR | O_CREAT, O_RDWR | O_SYNC), NUMBERS(0644)}, true},
	{SYS_pwrite64, {RESULT, TEXTS("written"), SIZE, OFFSET}, true},
	{SYS_fallocate, {RESULT, NUMBERS(0, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE,
					 FALLOC_FL_ZERO_RANGE), OFFSET, SIZE}, true},
	{SYS_lseek, {RESULT, OFFSET, BELOW(5)}, true},
	{SYS_mmap, {NUMBERS(0x200000, 0x202000), NUMBERS(8192),
		    NUMBERS(PROT_READ, PROT_READ | PROT_WRITE),
		    NUMBERS(MAP_FIXED | MAP_SHARED, MAP_FIXED | MAP_PRIVATE), RESULT}, true},
	{SYS_ftruncate, {RESULT, OFFSET}, true},
	{SYS_fsync, {RESULT}},
	{SYS_openat, {HERE, TEXTS("f"), NUMBERS(O_RDWR, O_RDONLY)}, true},
	{SYS_fcntl, {RESULT, NUMBERS(F_SETLK, F_SETLKW, F_OFD_SETLK, F_OFD_SETLKW), RANGE}, true},
	{SYS_fcntl, {RESULT, NUMBERS(F_SETLK, F_OFD_SETLK, F_GETLK), RANGE}, true},
	{SYS_flock, {RESULT, NUMBERS(LOCK_SH, LOCK_EX | LOCK_NB, LOCK_UN)}},
	{SYS_openat, {HERE, PATH, NUMBERS(O_RDONLY)}, true},
	{SYS_fcntl, {RESULT, NUMBERS(F_SETLEASE), NUMBERS(F_RDLCK, F_WRLCK)}},
	{SYS_fstat, {DESCRIPTOR, OUTPUT}},
	{SYS_fstatfs, {DESCRIPTOR, OUTPUT}},
	{SYS_statx, {HERE, PATH, NUMBERS(0, AT_SYMLINK_NOFOLLOW), NUMBERS(STATX_ALL), OUTPUT}},
	{SYS_readlinkat, {HERE, PATH, OUTPUT, SIZE}},
	{SYS_mkdirat, {HERE, PATH, MODE}},
	{SYS_mknodat, {HERE, PATH, NUMBERS(S_IFIFO | 0666, S_IFREG | 0666, S_IFSOCK, S_IFCHR)}},
	{SYS_symlinkat, {TEXTS("f", "d", "n", "l"), HERE, PATH}},
	{SYS_linkat, {HERE, PATH, HERE, PATH}},
	{SYS_linkat, {DESCRIPTOR, TEXTS(""), HERE, PATH, NUMBERS(AT_EMPTY_PATH)}},
	{SYS_unlinkat, {HERE, PATH}},
	{SYS_unlinkat, {HERE, PATH, NUMBERS(AT_REMOVEDIR)}},
	{SYS_renameat2, {HERE, PATH, HERE, PATH}},
	{SYS_renameat2, {HERE, PATH, HERE, PATH, NUMBERS(RENAME_EXCHANGE, RENAME_NOREPLACE)}},
	{SYS_renameat2, {DESCRIPTOR, TEXTS("f", "e"), HERE, PATH}},
	{SYS_fchmodat, {HERE, PATH, MODE}},
	{SYS_fchmod, {DESCRIPTOR, MODE}},
	{SYS_fchownat, {HERE, PATH, OWNER, OWNER, NUMBERS(0, AT_SYMLINK_NOFOLLOW)}},
	{SYS_utimensat, {HERE, PATH, OBJECTS(struct timespec, {1, 2}, {0, UTIME_NOW},
					     {0, UTIME_OMIT})}},
	{SYS_setxattr, {PATH, ATTRIBUTE, TEXTS("y", ""), LENGTH,
			NUMBERS(0, XATTR_CREATE, XATTR_REPLACE)}},
	{SYS_setxattr, {PATH, ACL_NAME,
			OBJECTS(struct access_list,
				{2, {{ACL_USER_OBJ, 7}, {ACL_USER, 0, 1000}, {ACL_GROUP_OBJ, 5},
				     {ACL_MASK, 5}, {ACL_OTHER, 5}}},
				{2, {{ACL_USER_OBJ, 6}, {ACL_GROUP_OBJ, 0}, {ACL_GROUP, 7, 1000},
				     {ACL_MASK, 7}, {ACL_OTHER, 0}}}), LENGTH}},
	{SYS_setxattr, {PATH, TEXTS("security.capability"),
			OBJECTS(struct vfs_ns_cap_data, {VFS_CAP_REVISION_3, {{1}}},
				{VFS_CAP_REVISION_3 | 1, {{8}}, 1000}), LENGTH}},
	{SYS_getxattr, {PATH, TEXTS("user.a", "security.capability", "system.posix_acl_access"),
			OUTPUT, SIZE}},
	{SYS_listxattr, {PATH, OUTPUT, SIZE}},
	{SYS_removexattr, {PATH, ATTRIBUTE}},
	{SYS_flock, {DESCRIPTOR, NUMBERS(LOCK_SH, LOCK_EX, LOCK_EX | LOCK_NB, LOCK_UN)}},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETLK, F_SETLKW, F_GETLK, F_OFD_SETLK, F_OFD_GETLK),
		     RANGE}},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETLEASE), NUMBERS(F_RDLCK, F_WRLCK, F_UNLCK)}},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_NOTIFY),
		     NUMBERS(DN_CREATE | DN_DELETE | DN_RENAME, DN_MODIFY | DN_MULTISHOT, 0)}},
	{SYS_fcntl, {DESCRIPTOR, NUMBERS(F_SETFL), NUMBERS(0, O_NONBLOCK, O_APPEND, O_ASYNC)}},
	{SYS_inotify_init1, {NUMBERS(IN_NONBLOCK)}, true},
	{SYS_inotify_add_watch, {RESULT, PATH, NUMBERS(IN_ALL_EVENTS, IN_ALL_EVENTS | IN_ONESHOT)}},
	{SYS_inotify_add_watch, {DESCRIPTOR, PATH, NUMBERS(IN_ALL_EVENTS)}},
	{SYS_inotify_rm_watch, {DESCRIPTOR, NUMBERS(1, 2)}});
/* clang-format on */
