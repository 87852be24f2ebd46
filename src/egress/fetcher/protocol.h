/*
 * The fetcher downloads the pieces of one image. It is the broker's program under another name, and
 * is confined as the broker is. It holds the registry's credentials and never reads what it
 * downloads; the unpacker reads that, and has neither credentials nor a network.
 */
#pragma once

#include "base/log.h"
#include "egress/host.h"

#define FETCHER_PROGRAM_NAME "sentry-fetcher"
#define FETCHER_CHANNEL_FD 3
#define FETCHER_NAME_BYTES 256
#define FETCHER_SECRET_BYTES (16 * KIB)
#define TOKEN_SERVICES_VARIABLE "SENTRY_TOKEN_SERVICES"

enum credential_kind {
	CREDENTIAL_NONE,
	CREDENTIAL_PASSWORD,	     /* "USER:PASSWORD" */
	CREDENTIAL_ENCODED_PASSWORD, /* the same in base64 */
	CREDENTIAL_REFRESH_TOKEN,
};

/* The first message. The program's arguments are files of further certificate authorities. */
struct fetcher_settings {
	char registry[FETCHER_NAME_BYTES];	/* "HOST[:PORT]" */
	char registry_name[FETCHER_NAME_BYTES]; /* as in the image's name, for messages */
	char repository[FETCHER_NAME_BYTES];
	enum credential_kind credential_kind;
	char credential[FETCHER_SECRET_BYTES];
	/* Another host that may be shown the credential. A port of 0 stands for any. */
	bool has_token_service;
	struct host token_service;
};

struct fetcher_request {
	bool is_manifest;
	char name[FETCHER_NAME_BYTES]; /* a digest, or a manifest's tag */
};

enum fetcher_reply_kind {
	FETCHER_STARTED, /* with a stream, which has the content */
	FETCHER_NOTE,
	FETCHER_FAILED, /* its last; if the stream has started, this comes before that ends */
};

struct fetcher_reply {
	enum fetcher_reply_kind kind;
	struct error text;
};
