#include "host/changes/attributes.h"

#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/host_fd.h"
#include "base/text.h"
#include "host/changes/hex.h"
#include "host/changes/host_file.h"

static bool belongs_to(const char *name, enum attribute_owner owner)
{
	/* These vouch for a file's bytes, or give them powers, so new bytes must not have them. */
	if (strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
	    strcmp(name, "security.evm") == 0)
		return false;
	return has_prefix(name, GUEST_ATTRIBUTE_PREFIX) == (owner == GUEST_ATTRIBUTES);
}

bool attributes_are_the_guests(const json_t *attributes)
{
	const char *name;
	json_t *value;

	json_object_foreach((json_t *)attributes, name, value) {
		AUTO(text) struct text bytes = {0};

		if (!belongs_to(name, GUEST_ATTRIBUTES) || !hex_unpack(value, &bytes))
			return false;
	}
	return true;
}

int attributes_read(int fd, enum attribute_owner owner, json_t **attributes)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	struct descriptor_path path = descriptor_path(fd);
	long length = host_result(listxattr(path.text, names, sizeof(names)));

	*attributes = must_have(json_object());
	if (length < 0)
		return length == -EOPNOTSUPP ? 0 : (int)length;
	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		if (!belongs_to(name, owner))
			continue;

		long size = TRY(host_result(getxattr(path.text, name, value, sizeof(value))));
		json_object_set_new_nocheck(*attributes, name, hex_pack(value, size));
	}
	return 0;
}

int attributes_write(int fd, enum attribute_owner owner, json_t *attributes)
{
	struct descriptor_path path = descriptor_path(fd);
	AUTO(json) json_t *present = NULL;
	const char *name;
	json_t *value;

	TRY(attributes_read(fd, owner, &present));
	json_object_foreach(present, name, value) {
		/* A security module gives every file its label, and lets nobody remove it. */
		if (!json_object_get(attributes, name) && !has_prefix(name, "security."))
			TRY((int)host_result(removexattr(path.text, name)));
	}
	json_object_foreach(attributes, name, value) {
		AUTO(text) struct text bytes = {0};

		if (json_equal(value, json_object_get(present, name)))
			continue;
		if (!hex_unpack(value, &bytes))
			return -ENOMEM;
		TRY((int)host_result(
			setxattr(path.text, name, text_string(&bytes), bytes.length, 0)));
	}
	return 0;
}
