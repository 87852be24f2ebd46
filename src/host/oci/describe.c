/* spec and features: what a configuration can hold. */
#include <fcntl.h>
#include <stdio.h>

#include "base/host_fd.h"
#include "host/oci/command.h"
#include "host/oci/mount_config.h"
#include "host/oci/seccomp_profile.h"
#include "host/oci/state.h"
#include "host/text/capability_names.h"

#define FEW_CAPABILITIES "[\"CAP_AUDIT_WRITE\", \"CAP_KILL\", \"CAP_NET_BIND_SERVICE\"]"

static const char example[] =
	"{\n"
	"  \"ociVersion\": \"" OCI_VERSION "\",\n"
	"  \"process\": {\n"
	"    \"terminal\": true,\n"
	"    \"user\": {\"uid\": 0, \"gid\": 0},\n"
	"    \"args\": [\"sh\"],\n"
	"    \"env\": [\"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\", "
	"\"TERM=xterm\"],\n"
	"    \"cwd\": \"/\",\n"
	"    \"capabilities\": {\n"
	"      \"bounding\": " FEW_CAPABILITIES ",\n"
	"      \"effective\": " FEW_CAPABILITIES ",\n"
	"      \"permitted\": " FEW_CAPABILITIES "\n"
	"    },\n"
	"    \"rlimits\": [{\"type\": \"RLIMIT_NOFILE\", \"hard\": 1024, \"soft\": 1024}],\n"
	"    \"noNewPrivileges\": true\n"
	"  },\n"
	"  \"root\": {\"path\": \"rootfs\", \"readonly\": true},\n"
	"  \"hostname\": \"runsc-c\",\n"
	"  \"mounts\": [\n"
	"    {\"destination\": \"/proc\", \"type\": \"proc\", \"source\": \"proc\"},\n"
	"    {\"destination\": \"/dev\", \"type\": \"tmpfs\", \"source\": \"tmpfs\",\n"
	"     \"options\": [\"nosuid\", \"mode=755\", \"size=65536k\"]},\n"
	"    {\"destination\": \"/dev/pts\", \"type\": \"devpts\", \"source\": \"devpts\",\n"
	"     \"options\": [\"nosuid\", \"noexec\", \"ptmxmode=0666\", \"mode=0620\", "
	"\"gid=5\"]},\n"
	"    {\"destination\": \"/dev/shm\", \"type\": \"tmpfs\", \"source\": \"shm\",\n"
	"     \"options\": [\"nosuid\", \"noexec\", \"nodev\", \"mode=1777\", \"size=65536k\"]},\n"
	"    {\"destination\": \"/sys\", \"type\": \"sysfs\", \"source\": \"sysfs\",\n"
	"     \"options\": [\"nosuid\", \"noexec\", \"nodev\", \"ro\"]}\n"
	"  ],\n"
	"  \"linux\": {\n"
	"    \"namespaces\": [{\"type\": \"pid\"}, {\"type\": \"network\"}, {\"type\": \"ipc\"},\n"
	"                   {\"type\": \"uts\"}, {\"type\": \"mount\"}],\n"
	"    \"readonlyPaths\": [\"/proc/sys\"]\n"
	"  }\n"
	"}\n";

static int write_example(const struct oci_call *call, struct error *error)
{
	AUTO(string)
	char *path = string_format("%s/config.json", call_value(call, "bundle") ?: ".");
	AUTO(json) json_t *config = must_have(json_loads(example, 0, NULL));
	json_t *arguments = json_object_get(json_object_get(config, "process"), "args");

	if (call->arguments.operand_count > 0)
		json_array_clear(arguments);
	for (size_t i = 0; i < call->arguments.operand_count; i++) {
		if (json_array_append_new(arguments, json_string(call->arguments.operands[i])) < 0)
			return error_set(error, -EINVAL, "process.args: it must be UTF-8");
	}

	AUTO(string) char *text = must_have(json_dumps(config, JSON_INDENT(2)));
	AUTO(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0 && errno == EEXIST)
		return error_set(error, -EEXIST, "%s exists; remove it first", path);
	if (fd < 0 || dprintf(fd, "%s\n", text) < 0)
		return error_from_errno(error, "%s", path);
	return 0;
}

static int print_features(const struct oci_call *call, struct error *error)
{
	json_t *capabilities = json_array();

	for (int number = 0; capability_name(number); number++)
		json_array_append_new(capabilities,
				      json_sprintf("CAP_%s", capability_name(number)));

	json_t *sandbox = json_pack("{s[ssssssss] so s{sb sb sb sb} so s{sb} s{sb} s{sb} s{s{sb}}}",
				    "namespaces", "cgroup", "ipc", "mount", "network", "pid",
				    "time", "user", "uts", "capabilities", capabilities, "cgroup",
				    "v1", true, "v2", true, "systemd", true, "systemdUser", true,
				    "seccomp", seccomp_profile_features(), "apparmor", "enabled",
				    true, "selinux", "enabled", false, "intelRdt", "enabled", false,
				    "mountExtensions", "idmap", "enabled", false);
	return print_json(json_pack("{ss ss s[ssssss] so so}", "ociVersionMin", "1.0.0",
				    "ociVersionMax", OCI_VERSION, "hooks", "prestart",
				    "createRuntime", "createContainer", "startContainer",
				    "poststart", "poststop", "mountOptions", mount_option_names(),
				    "linux", sandbox),
			  true);
}

static const struct flag spec_flags[] = {
	{"--bundle", "DIR", "where to write it; by default the current directory", .letter = 'b'},
	{"--rootless"}, /* the same configuration serves without root */
	{0},
};

const struct oci_command oci_spec = {
	.name = "spec",
	.operands = "[PROGRAM [ARG...]]",
	.help = "write an example config.json",
	.run = write_example,
	.min_operands = 0,
	.max_operands = SIZE_MAX,
	.flags = spec_flags,
	.takes_program = true,
};

const struct oci_command oci_features = {
	.name = "features",
	.operands = "",
	.help = "print what a configuration may ask for, as JSON",
	.run = print_features,
};
