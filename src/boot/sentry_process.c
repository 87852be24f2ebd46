#include "boot/sentry_process.h"

#include <fcntl.h>
#include <sys/sysinfo.h>

#include "base/exit_status.h"
#include "base/heap.h"
#include "base/host_io.h"
#include "base/loop.h"
#include "boot/commands/timeouts.h"
#include "boot/containers.h"
#include "boot/crash.h"
#include "boot/enforce/enforcer.h"
#include "boot/enforce/file_limits.h"
#include "boot/network/host_network.h"
#include "boot/sentry_isolation.h"
#include "boot/sentry_policy.h"
#include "boot/service.h"
#include "boot/snapshot/restore.h"
#include "gofer/client.h"
#include "procfs/procfs.h"
#include "sentry/ipc/mqueue.h"
#include "sentry/task.h"
#include "sockets/socket.h"
#include "syscalls/table.h"
#include "vfs/devices/devices.h"
#include "vfs/goferfs/goferfs.h"
#include "vfs/vfs.h"
#include "wire/control.h"

/* Defaults that leave the host room to live. */
#define MEMORY_PER_TASK (1 * MIB)
#define TASK_SHARE_OF_USER_LIMIT 2

#define PRESIZED_DESCRIPTORS 4096

struct sentry {
	struct parcel parcel; /* `settings` borrows from it */
	struct sentry_settings settings;
	struct kernel_options options;
	size_t descriptor_limit;
	struct gofer_client *gofer;
	struct goferfs_cache *gofer_cache;
	struct kernel *kernel;
};

static int out_of_memory(struct error *error)
{
	return error_set(error, -ENOMEM, "out of memory while starting the sandbox");
}

static void read_host_setting(const char *path, long *value)
{
	char text[32];

	if (host_read_small_file(path, text, sizeof(text)) > 0)
		*value = strtol(text, NULL, 10);
}

static void read_vm_settings(struct host_vm_settings *settings)
{
	*settings = DEFAULT_VM_SETTINGS;
	read_host_setting("/proc/sys/vm/max_map_count", &settings->max_map_count);
	read_host_setting("/proc/sys/vm/overcommit_memory", &settings->overcommit_memory);
	read_host_setting("/proc/sys/vm/overcommit_ratio", &settings->overcommit_ratio);
}

static int measure_host(struct sentry *sentry, struct error *error)
{
	struct kernel_options *options = &sentry->options;
	struct rlimit processes, descriptors;
	struct sysinfo host;

	if (sched_getaffinity(0, sizeof(options->cpus), &options->cpus) < 0 || sysinfo(&host) < 0 ||
	    getrlimit(RLIMIT_NPROC, &processes) < 0 || getrlimit(RLIMIT_NOFILE, &descriptors) < 0)
		return error_from_errno(error, "cannot learn the host's size");
	sentry->descriptor_limit = descriptors.rlim_cur;
	options->memory_bytes = (uint64_t)host.totalram * host.mem_unit;
	options->max_tasks = MIN(DEFAULT_PIDS, options->memory_bytes / MEMORY_PER_TASK);
	options->max_tasks = MIN(options->max_tasks, processes.rlim_cur / TASK_SHARE_OF_USER_LIMIT);
	enforcer_begin(&sentry->settings, options);
	return 0;
}

/* Once stubs share the table, the host waits out an RCU grace period each time that it grows. */
static void grow_descriptor_table(const struct sentry *sentry)
{
	int highest = (int)MIN(sentry->descriptor_limit, PRESIZED_DESCRIPTORS) - 1;

	close(fcntl(SENTRY_CONTROL_FD, F_DUPFD, highest));
}

static int start_platform(struct sentry *sentry, int device, struct error *error)
{
	struct platform_options options = {
		.name = sentry->settings.platform,
		.device = device,
		.max_threads = enforcer_host_threads(&sentry->options),
	};
	int result = loop_init();

	if (result < 0)
		return error_set(error, result, "cannot create an epoll set: %s",
				 errno_text(result));
	grow_descriptor_table(sentry);
	syscall_fill_hints(options.hints);
	if (sentry->settings.snapshot.kind != RESTORE_NOTHING)
		TRY(restore_begin(&sentry->settings.snapshot, &sentry->parcel, &options, error));
	return platform_create(&options, &sentry->options.platform, error);
}

/* All that needs more of the host than the seccomp policy allows, and then the policy. */
static int confine(struct sentry *sentry, struct error *error)
{
	int device;

	read_vm_settings(&sentry->options.host_vm);
	TRY(sentry_isolate(&sentry->parcel, &sentry->settings, &device, error));
	TRY(measure_host(sentry, error));
	TRY(start_platform(sentry, device, error));
	TRY(crash_handler_install(SENTRY_CONTROL_FD, error));
	TRY(platform_start_threads(sentry->options.platform, error));

	struct seccomp_policy policy = sentry_policy(sentry->settings.platform);
	AUTO(compiled_filter) struct compiled_filter filter = {0};
	TRY(confine_compile_filter(&policy, &filter, error));
	/* The gofer is the last to be ready, so all else comes first. */
	TRY(gofer_client_connect(parcel_take_fd(&sentry->parcel, sentry->settings.gofer),
				 &sentry->gofer, error));
	return confine_install_filter(&filter, error);
}

static int boot(struct sentry *sentry, struct error *error)
{
	struct kernel_options *options = &sentry->options;

	options->handle_syscall = syscall_dispatch;
	options->strace = sentry->settings.strace;
	options->watches_calls = options->strace || sentry->settings.deny_syscall.count > 0;
	sentry->gofer_cache = goferfs_cache_create(sentry->gofer, sentry->descriptor_limit);
	if (sentry->settings.snapshot.kind != RESTORE_NOTHING)
		TRY(restore_kernel(options, &sentry->kernel, error));
	else if (vfs_create(&options->vfs) < 0 || kernel_create(options, &sentry->kernel) < 0)
		return out_of_memory(error);
	if (!sentry->gofer_cache || procfs_register_types(sentry->kernel) < 0 ||
	    devices_register(options->vfs) < 0 || mqueue_register_type(options->vfs) < 0)
		return out_of_memory(error);
	if (sentry->settings.spill >= 0 &&
	    file_limits_allow_spilling(options->vfs,
				       parcel_take_fd(&sentry->parcel, sentry->settings.spill),
				       sentry->descriptor_limit) < 0)
		return out_of_memory(error);
	containers_init(sentry->kernel, sentry->gofer_cache, sentry->descriptor_limit);
	TRY(host_network_attach(&sentry->settings, sentry->kernel, error));
	return enforcer_attach(sentry->kernel, error);
}

#ifdef SENTRY_DEBUG
/* A release build leaves this to the host, which is faster. Here it proves that nothing leaks. */
static bool tear_down(struct sentry *sentry)
{
	if (restore_has_files_only())
		return true;
	timeouts_cancel_inherited();
	sockets_destroy(sentry->kernel);
	containers_tear_down();
	kernel_destroy(sentry->kernel);
	vfs_destroy(sentry->options.vfs);
	goferfs_cache_destroy(sentry->gofer_cache);
	gofer_client_destroy(sentry->gofer);
	platform_destroy(sentry->options.platform);
	parcel_cleanup(&sentry->parcel);
	fibers_trim();
	if (heap_in_use() != 0)
		log_message("internal error: %zu bytes were not freed", heap_in_use());
	return heap_in_use() == 0;
}
#else
static bool tear_down(struct sentry *sentry)
{
	return true;
}
#endif

static int run_sentry(struct sentry *sentry, struct error *error)
{
	TRY(confine(sentry, error));
	TRY(boot(sentry, error));
	TRY(service_run(sentry->kernel, SENTRY_CONTROL_FD, error));
	host_network_detach(sentry->kernel);
	enforcer_finish();
	return 0;
}

void sentry_program_main(void)
{
	static struct sentry sentry;
	static struct error error;
	bool has_run = run_sentry(&sentry, &error) == 0;

	if (!has_run)
		message_send(SENTRY_CONTROL_FD, &(struct iovec){&error, sizeof(error)}, 1, NULL);

	bool is_clean = has_run && tear_down(&sentry);
	enforcer_exit();
	_exit(is_clean ? 0 : EXIT_OWN_ERROR);
}
