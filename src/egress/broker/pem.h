/*
 * Certificates in PEM, one at a time. OpenSSL's readers fail alike at a damaged one and at the end,
 * so a loop over one reader would lose all that follow the damage.
 */
#pragma once

#include <openssl/bio.h>
#include <string.h>

#include "base/text.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

#define PEM_EACH_CERTIFICATE(start, pem)                                                           \
	for (const char *start = text_string(pem); ((start) = strstr(start, PEM_BEGIN)); (start)++)

DEFINE_AUTO(bio, BIO *, BIO_free);

/* NULL without memory. */
static inline BIO *pem_open_at(const struct text *pem, const char *start)
{
	return BIO_new_mem_buf(start, (int)(pem->data + pem->length - start));
}
