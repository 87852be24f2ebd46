#include "host/serve/key.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/host_io.h"
#include "base/text.h"
#include "host/state/files.h"
#include "host/text/encodings.h"

#define KEY_VARIABLE "SENTRY_API_KEY"
#define KEY_PREFIX "e2b_"
#define KEY_BYTES 20
#define MIN_KEY_LENGTH 20

char *key_take_variable(void)
{
	char *value = getenv(KEY_VARIABLE);
	char *key = value ? string_copy(value) : NULL;

	if (value)
		explicit_bzero(value, strlen(value));
	unsetenv(KEY_VARIABLE);
	return key;
}

static int load_stored_key(struct service *service, struct error *error)
{
	AUTO(string) char *path = string_format("%s/key", service->directory);
	char stored[256];
	int result = (int)host_read_small_file(path, stored, sizeof(stored));

	if (result == -ENOENT) {
		AUTO(string) char *digits = random_hex(KEY_BYTES);

		snprintf(stored, sizeof(stored), KEY_PREFIX "%s\n", digits);
		result = write_file_atomically(AT_FDCWD, path, stored, 0600);
	}
	if (result < 0)
		return error_set(error, result, "cannot keep the key in %s: %s", path,
				 errno_text(result));
	service->key = string_copy(stored);
	return 0;
}

/* A key that was saved in a file often ends with a line break, which no header can hold. */
static int check_key(char *key, const char *origin, struct error *error)
{
	size_t length = strlen(key);

	while (length > 0 && strchr(" \r\n", key[length - 1]))
		key[--length] = '\0';
	if (length >= MIN_KEY_LENGTH && has_prefix(key, KEY_PREFIX) &&
	    !key[strlen(KEY_PREFIX) + strspn(key + strlen(KEY_PREFIX), "0123456789abcdef")])
		return 0;
	return error_set(error, -EINVAL,
			 "%s must be " KEY_PREFIX
			 " and at least 16 hexadecimal digits, as from: echo " KEY_PREFIX
			 "$(openssl rand -hex 20)",
			 origin);
}

int key_settle(struct service *service, struct error *error)
{
	if (service->key)
		return check_key(service->key, KEY_VARIABLE, error);
	TRY(load_stored_key(service, error));
	return check_key(service->key, "the stored key", error);
}
