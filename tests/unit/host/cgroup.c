/* On directories that imitate a hierarchy. tests/engines/ tries the kernel's, in a guest. */
#include "host/cgroup/cgroup.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cgroup/files.h"
#include "host/cgroup/oci_resources.h"
#include "host/text/json_reader.h"

static char root[] = "/tmp/sentry-cgroup-XXXXXX";
static struct cgroup group;
static struct error error;

static void make_root(void)
{
	cr_assert(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_root(void)
{
	cgroup_cleanup(&group);
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(cgroup, .init = make_root, .fini = remove_root);

static void put(const char *name, const char *text)
{
	AUTO(string) char *path = string_format("%s/%s", root, name);

	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
	close(creat(path, 0644));
	cr_assert_eq(cgroup_write(root, name, text), 0);
}

struct file {
	const char *name, *text;
};

static int create(const char *resources)
{
	AUTO(json) json_t *json = json_loads(resources, 0, NULL);
	AUTO(cgroup_limits) struct cgroup_limits limits = {0};

	cr_assert(json);
	cgroup_cleanup(&group);
	TRY(cgroup_limits_from_oci(json, &limits, &error));
	TRY(cgroup_open(&group, root, "/c", "id", false, &error));
	return cgroup_create(&group, &limits, 42, &error);
}

static void expect_files(const char *resources, const struct file *files)
{
	for (const struct file *file = files; file->name; file++)
		put(file->name, "");
	cr_assert_eq(create(resources), 0, "%s", error.message);
	for (const struct file *file = files; file->name; file++) {
		AUTO(string) char *text = cgroup_read(root, file->name);

		cr_expect_str_eq(text, file->text, "%s holds %s", file->name, text);
	}
}

static const char usual_limits[] =
	"{\"memory\": {\"limit\": 4096, \"swap\": 12288, \"reservation\": -1, \"kernel\": 0},"
	" \"cpu\": {\"shares\": 1024, \"quota\": 50000, \"period\": 100000, \"cpus\": \"0-1\"},"
	" \"pids\": {\"limit\": -1}, \"devices\": [{\"allow\": false}], \"blockIO\": {"
	" \"throttleReadBpsDevice\": [{\"major\": 8, \"minor\": 0, \"rate\": 99}]}}";

Test(cgroup, limits_reach_the_files_of_v2)
{
	put("cgroup.controllers", "memory\n");
	expect_files(usual_limits, (const struct file[]){
					   {"cgroup.subtree_control", "+memory"},
					   {"c/memory.max", "4096"},
					   {"c/memory.swap.max", "8192"},
					   {"c/memory.low", "max"},
					   {"c/cpu.weight", "39"},
					   {"c/cpu.max", "50000 100000"},
					   {"c/cpuset.cpus", "0-1"},
					   {"c/pids.max", "max"},
					   {"c/io.max", "8:0 rbps=99"},
					   {"c/cgroup.procs", "42"},
					   {0},
				   });
}

Test(cgroup, limits_reach_the_files_of_v1)
{
	put("memory/cgroup.procs", "");
	put("cpuset/cgroup.procs", "");
	put("cpuset/cpuset.mems", "0\n");
	expect_files(usual_limits, (const struct file[]){
					   {"memory/c/memory.limit_in_bytes", "4096"},
					   {"memory/c/memory.memsw.limit_in_bytes", "12288"},
					   {"memory/c/memory.soft_limit_in_bytes", "-1"},
					   {"memory/c/cgroup.procs", "42"},
					   {"cpu/c/cpu.shares", "1024"},
					   {"cpu/c/cpu.cfs_quota_us", "50000"},
					   {"cpu/c/cpu.cfs_period_us", "100000"},
					   {"cpuset/c/cpuset.cpus", "0-1"},
					   {"cpuset/c/cpuset.mems", "0"},
					   {"pids/c/pids.max", "max"},
					   {"blkio/c/blkio.throttle.read_bps_device", "8:0 99"},
					   {0},
				   });
}

Test(cgroup, an_update_keeps_the_half_of_a_pair_that_it_does_not_name)
{
	put("cgroup.controllers", "");
	put("c/cpu.max", "25000 100000\n");
	put("c/memory.max", "4096\n");
	put("c/memory.swap.max", "0\n");
	cr_assert_eq(cgroup_open(&group, root, "c", "id", false, &error), 0);

	struct cgroup_limits change = {.cpu_period = 50000, .memory_and_swap = 12288};
	cr_assert_eq(cgroup_update(&group, &change, &error), 0, "%s", error.message);

	AUTO(string) char *quota = cgroup_read(root, "c/cpu.max");
	AUTO(string) char *swap = cgroup_read(root, "c/memory.swap.max");
	cr_expect_str_eq(quota, "25000 50000");
	cr_expect_str_eq(swap, "8192");
}

Test(cgroup, an_update_can_refuse_a_limit_below_what_is_in_use)
{
	put("cgroup.controllers", "");
	put("c/memory.max", "");
	put("c/memory.current", "8192\n");
	cr_assert_eq(cgroup_open(&group, root, "c", "id", false, &error), 0);

	struct cgroup_limits change = {.memory = 4096, .checks_memory_use = true};
	cr_expect_eq(cgroup_update(&group, &change, &error), -EBUSY);
	change.memory = 16384;
	cr_expect_eq(cgroup_update(&group, &change, &error), 0, "%s", error.message);
}

Test(cgroup, what_cannot_be_honoured_is_refused_by_name)
{
	static const char *const cases[][2] = {
		{"{\"memory\": {\"limit\": \"1g\"}}", "linux.resources.memory.limit: expected"},
		{"{\"memory\": {\"limit\": -2}}", "linux.resources.memory.limit: expected"},
		{"{\"memory\": 7}", "linux.resources.memory: expected an object"},
		{"{\"memory\": {\"limit\": 4096}}", "cannot set memory.max to 4096"},
		{"{\"memory\": {\"limit\": 9, \"swap\": 8}}", "memory and swap"},
		{"{\"memory\": {\"swappiness\": 0}}", "memory.swappiness cannot be set"},
		{"{\"cpu\": {\"realtimeRuntime\": 5}}", "cpu.realtimeRuntime is not supported"},
		{"{\"cpu\": {\"cpus\": \"all\"}}", "linux.resources.cpu.cpus: expected"},
		{"{\"blockIO\": {\"throttleReadBpsDevice\": [1]}}", "throttleReadBpsDevice[0]"},
		{"{\"unified\": {\"../memory.max\": \"1\"}}", "unified.../memory.max: expected"},
		{"{\"unified\": {\"cgroup.procs\": \"1\"}}", "unified.cgroup.procs: expected"},
	};

	put("cgroup.controllers", "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_expect_lt(create(cases[i][0]), 0, "%s", cases[i][0]);
		cr_expect(strstr(error.message, cases[i][1]), "%s", error.message);
	}
}

Test(cgroup, a_host_without_cgroups_serves_only_when_no_limit_is_asked_for)
{
	cr_expect_eq(create("{\"memory\": {\"limit\": 0}}"), 0);
	cr_expect_eq(cgroup_remove(&group, &error), 0);
	cr_expect_lt(create("{\"memory\": {\"limit\": 4096}}"), 0);
	cr_expect(strstr(error.message, "--ignore-cgroups"), "%s", error.message);
}

Test(cgroup, removal_takes_the_group_and_leaves_its_parent)
{
	put("cgroup.controllers", "");
	cr_assert_eq(cgroup_open(&group, root, "/pods/one", "id", false, &error), 0);
	cr_assert_eq(cgroup_create(&group, &(struct cgroup_limits){0}, 42, &error), 0);
	cr_expect(cgroup_file_exists(root, "pods/one"));
	for (int round = 0; round < 2; round++)
		cr_expect_eq(cgroup_remove(&group, &error), 0);
	cr_expect(!cgroup_file_exists(root, "pods/one"));
	cr_expect(cgroup_file_exists(root, "pods"));
}

Test(cgroup, a_name_gives_one_path_inside_the_hierarchy)
{
	static const struct {
		const char *name;
		bool systemd;
		const char *path;
	} cases[] = {
		{NULL, false, "/runsc-c-id"},
		{"a/../../../b", false, "/b"},
		{"/a/..", false, NULL},
		{"", true, "/system.slice/runsc-c-id.scope"},
		{"a-b-c.slice:cri:x", true, "/a.slice/a-b.slice/a-b-c.slice/cri-x.scope"},
		{"-.slice::x", true, "/x.scope"},
		{"/docker/x", true, NULL},
		{"a.slice:p:../x", true, NULL},
		{"a:p:x", true, NULL},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(cgroup) struct cgroup named = {0};
		int result =
			cgroup_open(&named, root, cases[i].name, "id", cases[i].systemd, &error);

		if (cases[i].path)
			cr_expect_str_eq(named.path, cases[i].path);
		else
			cr_expect(result < 0 && strstr(error.message, "linux.cgroupsPath"));
	}
}

Test(cgroup, figures_come_in_one_unit_from_either_version)
{
	struct cgroup_stats stats;

	put("cpuacct/c/cpuacct.stat", "user 3\nsystem 1\n");
	put("memory/c/memory.limit_in_bytes", "9223372036854771712\n");
	put("memory/c/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
	put("c/cpu.stat", "usage_usec 40000\nuser_usec 30000\n");
	put("c/memory.max", "max\n");
	put("c/memory.events", "oom 5\noom_kill 2\n");
	for (int version = 1; version <= 2; version++) {
		cgroup_cleanup(&group);
		cr_assert_eq(cgroup_open(&group, root, "c", "id", false, &error), 0);
		cr_assert_eq(cgroup_read_stats(&group, &stats, &error), 0);
		cr_expect_eq(stats.user_ns, 30000000);
		cr_expect_eq(stats.memory_limit, UINT64_MAX);
		cr_expect_eq(stats.oom_kills, 2);
		put("cgroup.controllers", "");
	}
}
