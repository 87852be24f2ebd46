#include "egress/broker/key_store.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "egress/broker/pem.h"

#define MAGIC 0xfeedfeed
#define VERSION 2
#define TRUSTED_CERTIFICATE 2
/* The closing digest starts with the password, Java's usual one in UTF-16, and a fixed phrase. */
#define DIGEST_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

static void put_number(struct text *out, uint64_t number, size_t size)
{
	uint64_t wide = htobe64(number);

	text_append(out, (const char *)(&wide + 1) - size, size);
}

static void put_name(struct text *out, const char *name)
{
	put_number(out, strlen(name), 2);
	text_puts(out, name);
}

/* Passes over a damaged one. */
static void put_entry(BIO *input, size_t *count, struct text *out)
{
	char *kind, *header, alias[32];
	unsigned char *certificate;
	long length;

	errno = 0;
	if (!input || !PEM_read_bio(input, &kind, &header, &certificate, &length)) {
		out->failed |= !input || errno == ENOMEM;
		ERR_clear_error();
		return;
	}
	snprintf(alias, sizeof(alias), "root%zu", (*count)++);
	put_number(out, TRUSTED_CERTIFICATE, 4);
	put_name(out, alias);
	put_number(out, 0, 8); /* when it was added */
	put_name(out, "X.509");
	put_number(out, length, 4);
	text_append(out, certificate, length);
	OPENSSL_free(kind);
	OPENSSL_free(header);
	OPENSSL_free(certificate);
}

int key_store_write(const struct text *const *roots, struct text *hex)
{
	static const char digits[] = "0123456789abcdef";
	AUTO(text) struct text entries = {0};
	AUTO(text) struct text file = {0};
	unsigned char digest[SHA_DIGEST_LENGTH];
	size_t count = 0;

	for (; *roots; roots++) {
		PEM_EACH_CERTIFICATE(start, *roots) {
			AUTO(bio) BIO *input = pem_open_at(*roots, start);

			put_entry(input, &count, &entries);
		}
	}
	text_append(&file, DIGEST_PREFIX, sizeof(DIGEST_PREFIX) - 1);
	put_number(&file, MAGIC, 4);
	put_number(&file, VERSION, 4);
	put_number(&file, count, 4);
	text_append(&file, entries.data, entries.length);
	if (entries.failed || file.failed || !SHA1((uint8_t *)file.data, file.length, digest))
		return -ENOMEM;
	text_append(&file, digest, sizeof(digest));
	for (size_t i = sizeof(DIGEST_PREFIX) - 1; i < file.length; i++) {
		uint8_t byte = file.data[i];

		text_append(hex, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
	}
	return file.failed || hex->failed ? -ENOMEM : 0;
}
