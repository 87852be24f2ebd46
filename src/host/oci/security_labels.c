#include "host/oci/security_labels.h"

#include <string.h>

#include "base/apparmor.h"
#include "base/host_io.h"
#include "host/oci/report.h"
#include "host/oci/schema.h"
#include "host/text/patterns.h"

#define SELINUX_MODE "/sys/fs/selinux/enforce"

enum {
	APPARMOR,
	SELINUX
};

static const struct security_module {
	const char *field, *name;
	/* Patterns: for no confinement, and for what engines give every container. */
	const char *unconfined[4], *stock[6];
} modules[] = {
	[APPARMOR] = {"apparmorProfile",
		      "AppArmor",
		      {"unconfined"},
		      {"docker-default", "containers-default-*", "cri-containerd.apparmor.d",
		       "crio-default", "nerdctl-default"}},
	[SELINUX] = {"selinuxLabel",
		     "SELinux",
		     {"*:*:spc_t:*", "*:*:unconfined_t:*", "*:*:container_runtime_t:*"},
		     {"*:*:container_t:*", "*:*:container_init_t:*", "*:*:container_kvm_t:*",
		      "*:*:svirt_lxc_net_t:*"}},
};

/* The label, unless it confines nothing. */
static const char *label_of(const json_t *process, const struct security_module *module)
{
	const char *label = json_text_at(process, module->field);

	return label && !matches_any(label, module->unconfined) ? label : NULL;
}

/* A host that hides its mode from us is taken to enforce. */
static bool host_enforces_selinux(void)
{
	char mode[8];
	ssize_t length = host_read_small_file(SELINUX_MODE, mode, sizeof(mode));

	return length != -ENOENT && (length <= 0 || mode[0] != '0');
}

int security_labels_check(const json_t *process, struct error *error)
{
	for (const struct security_module *module = modules; module < modules + ARRAY_SIZE(modules);
	     module++) {
		const char *label = label_of(process, module);

		if (label && !matches_any(label, module->stock))
			return error_set(
				error, -ENOTSUP,
				"process.%s is not supported: %s cannot see into the sandbox, "
				"so %s would not hold",
				module->field, module->name, label);
	}
	/* The sandbox would keep the runtime's own domain, which the host hardly confines. */
	if (label_of(process, &modules[SELINUX]) && host_enforces_selinux())
		return error_set(
			error, -ENOTSUP,
			"process.selinuxLabel is not supported: this host enforces SELinux, "
			"and the label cannot be applied. To rely on the sandbox alone, use "
			"--security-opt label=disable, or in a pod the type spc_t");
	return 0;
}

static void warn_of_label(const struct security_module *module, const char *label, const char *fate)
{
	report_warning("process.%s: %s is %s; in its place, the sandbox keeps the guest from the "
		       "host's calls, and from all files but its root and mounts",
		       module->field, label, fate);
}

const char *security_labels_choose_profile(const json_t *process, bool joins_pod)
{
	const char *profile = label_of(process, &modules[APPARMOR]);
	const char *label = label_of(process, &modules[SELINUX]);
	bool applies = profile && apparmor_can_confine_children();

	if (profile && (!applies || joins_pod))
		warn_of_label(
			&modules[APPARMOR], profile,
			applies ? "applied only to its gofer, since the pod's other processes "
				  "have the profile of its first container"
				: "not applied");
	if (label)
		warn_of_label(&modules[SELINUX], label, "not applied");
	return applies ? profile : NULL;
}

void security_labels_warn_of_change(const json_t *process, const json_t *first)
{
	for (const struct security_module *module = modules; module < modules + ARRAY_SIZE(modules);
	     module++) {
		const char *label = label_of(process, module);

		if (label && strcmp(label, label_of(first, module) ?: "") != 0)
			warn_of_label(module, label,
				      "not applied, since it is not the container's");
	}
}
