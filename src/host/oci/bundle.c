#include "host/oci/bundle.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/device_numbers.h"
#include "base/linux_constants.h"
#include "host/cgroup/oci_resources.h"
#include "host/oci/container_view.h"
#include "host/oci/engine_json.h"
#include "host/oci/mount_config.h"
#include "host/oci/namespace_config.h"
#include "host/oci/schema.h"
#include "host/oci/security_labels.h"
#include "host/state/home.h"

static int check_version(const json_t *config, struct error *error)
{
	const char *version = json_string_value(json_at(config, "ociVersion"));

	if (strncmp(version, "1.", strlen("1.")) != 0)
		return error_set(error, -ENOTSUP,
				 "ociVersion: \"%s\" is not supported; expected 1.x.y", version);
	return 0;
}

static int check_name(const json_t *config, const char *field, struct error *error)
{
	if (json_string_length(json_at(config, field)) >= UTS_NAME_BYTES)
		return error_set(error, -EINVAL, "%s: it is longer than %d bytes", field,
				 UTS_NAME_BYTES - 1);
	return 0;
}

static int check_propagation(const json_t *config, struct error *error)
{
	static const char *const accepted[] = {"private", "rprivate", "slave", "rslave"};
	const char *propagation = json_text_at(config, "linux.rootfsPropagation");

	for (size_t i = 0; propagation && i < ARRAY_SIZE(accepted); i++) {
		if (strcmp(propagation, accepted[i]) == 0)
			return 0;
	}
	if (!propagation)
		return 0;
	return error_set(error, -ENOTSUP,
			 "linux.rootfsPropagation: \"%s\" is not supported: no mount leaves the "
			 "sandbox",
			 propagation);
}

static int check_devices(const json_t *config, struct error *error)
{
	JSON_EACH(device, index, json_at(config, "linux.devices")) {
		const char *type = json_string_value(json_at(device, "type"));
		dev_t number = makedev(json_integer_value(json_at(device, "major")),
				       json_integer_value(json_at(device, "minor")));
		bool ours = memory_device_path(number) || number == device_at_path("/dev/tty") ||
			    number == makedev(TTY_CONTROL_MAJOR, PTMX_MINOR);

		if (!ours || (strcmp(type, "c") != 0 && strcmp(type, "u") != 0))
			return error_set(error, -ENOTSUP,
					 "linux.devices[%zu]: %s is not supported: the sandbox "
					 "cannot reach a device of the host",
					 index, json_text_at(device, "path"));
	}
	return 0;
}

static void list_sysctls(struct bundle *bundle)
{
	const char *name;
	json_t *value;

	json_object_foreach(json_at(bundle->config, "linux.sysctl"), name, value) {
		string_list_add(&bundle->sysctls, string_copy(name));
		string_list_add(&bundle->sysctls, string_copy(json_string_value(value)));
	}
}

static int check_config(struct bundle *bundle, const char *root, bool needs_network,
			struct error *error)
{
	const json_t *config = bundle->config;

	TRY(schema_check(config, "", error));
	TRY(check_version(config, error));
	TRY(check_name(config, "hostname", error));
	TRY(check_name(config, "domainname", error));
	TRY(process_config_read(json_at(config, "process"), &bundle->process, error));
	TRY(security_labels_check(json_at(config, "process"), error));
	TRY(check_propagation(config, error));
	TRY(check_devices(config, error));
	bundle->spec.uid = bundle->process.command.identity.uid;
	bundle->spec.gid = bundle->process.command.identity.gid;
	TRY(namespace_config_read(bundle, root, needs_network, error));
	bundle->spec.apparmor_profile = security_labels_choose_profile(json_at(config, "process"),
								       bundle->sandbox_id != NULL);
	list_sysctls(bundle);
	return container_view_read(bundle, error);
}

int bundle_read(const char *path, const char *root, bool needs_network, struct bundle *bundle,
		struct error *error)
{
	bundle->path = realpath(path, NULL);
	if (!bundle->path)
		return error_from_errno(error, "--bundle %s", path);

	AUTO(string) char *file = string_format("%s/config.json", bundle->path);
	TRY(oci_read_json(file, &bundle->config, error));

	int result = check_config(bundle, root, needs_network, error);
	if (result < 0)
		return error_prefix(error, result, "config.json: ");
	return state_home_hide(&bundle->spec, error);
}

struct container_spec bundle_container(const struct bundle *bundle)
{
	const json_t *config = bundle->config;

	return (struct container_spec){
		.view = bundle->spec.view,
		.view_count = bundle->spec.view_count,
		.is_oci = true,
		.directory = "/",
		.gofer = -1,
		.pids_owner = bundle->pids_owner,
		.has_own_ipc = namespace_config_has_own_ipc(config),
		.hostname = json_text_at(config, "hostname"),
		.domainname = json_text_at(config, "domainname"),
		.limits = resource_limits_from_oci(json_at(config, "linux.resources")),
		.sysctls = bundle->sysctls,
	};
}

void bundle_cleanup(struct bundle *bundle)
{
	free(bundle->path);
	free(bundle->sandbox_id);
	free(bundle->pids_owner);
	process_config_cleanup(&bundle->process);
	spec_cleanup(&bundle->spec);
	string_list_cleanup(&bundle->view_texts);
	string_list_cleanup(&bundle->sysctls);
	json_decref(bundle->config);
	*bundle = (struct bundle){0};
}
