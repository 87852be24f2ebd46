/* /files: downloads and uploads, by a token or by a signed URL. */
#include <sha2.h>

#include "base/audit.h"
#include "host/sandbox/files/writer.h"
#include "host/serve/call.h"
#include "host/serve/http/query.h"
#include "host/serve/http/upload.h"
#include "host/text/encodings.h"

#define MAX_FILES_AN_UPLOAD 10000

static bool has_signed(const struct record *record, const struct exchange *http)
{
	const char *expiry = query_value(&http->query, "signature_expiration");
	AUTO(string)
	char *signed_text =
		string_format("%s:%s:%s:%s%s%s", query_value(&http->query, "path") ?: "",
			      strcmp(http->method, "GET") == 0 ? "read" : "write",
			      query_value(&http->query, "username") ?: "", record->token,
			      expiry ? ":" : "", expiry ?: "");
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA2_CTX hash;

	SHA256Init(&hash);
	SHA256Update(&hash, (const uint8_t *)signed_text, strlen(signed_text));
	SHA256Final(digest, &hash);

	AUTO(string) char *encoded = base64_of(digest, sizeof(digest));
	AUTO(string) char *expected = string_format("v1_%.*s", (int)strcspn(encoded, "="), encoded);
	return secrets_equal(query_value(&http->query, "signature"), expected);
}

/* The token stands inside what is hashed, so only digits may follow it: SHA-256 can be extended. */
static int check_expiry(struct call *call)
{
	const char *expiry = query_value(&call->http.query, "signature_expiration");

	if (expiry &&
	    (expiry[strspn(expiry, "0123456789")] || strtoll(expiry, NULL, 10) < time(NULL)))
		return error_set(call->error, -EKEYREJECTED, "the URL's signature has expired");
	return 0;
}

int find_signer(struct call *call, const char *id)
{
	AUTO(record_list) struct record_list records = {0};

	TRY(check_expiry(call));
	if (query_value(&call->http.query, "signature"))
		records_load(call->service, &records);
	for (size_t i = 0; i < records.count; i++) {
		const struct record *record = &records.items[i];

		if ((!id || strcmp(id, record->id) == 0) && has_signed(record, &call->http))
			return record_load_in_use(call->service, record->id, &call->record,
						  call->error);
	}
	return error_set(call->error, -EKEYREJECTED,
			 "the URL's signature is missing or wrong, or its sandbox has ended");
}

static int download(struct call *call)
{
	const char *named = query_value(&call->http.query, "path");
	struct files *files = &call->files;

	if (!named)
		return error_set(call->error, -EINVAL, "the URL names no path");
	TRY(call_open_files(call));

	AUTO(string) char *path = call_resolve(call, named);
	int file = files_open(files, NO_HANDLE, path, O_RDONLY, 0);
	if (file >= 0 && S_ISDIR(files->answer.status.st_mode))
		file = -EISDIR;
	TRY(files_explain(file, "read", path, call->error));

	off_t size = MAX(files->answer.status.st_size, 0);
	/* A browser must not run a guest's file as a page of the service. */
	text_puts(&call->http.headers, "X-Content-Type-Options: nosniff\r\n");
	TRY(exchange_send_head(&call->http, HTTP_STATUS_OK, "application/octet-stream", size));
	for (off_t offset = 0; offset < size;) {
		off_t length = files_read(files, file, offset, 0);

		/* It has shrunk. The client sees that the response is cut short. */
		if (length <= 0)
			return -ECONNRESET;
		TRY(exchange_send(&call->http, files->data, MIN(length, size - offset)));
		offset += length;
	}
	return exchange_end(&call->http);
}

static int store(struct call *call, struct upload *upload, const char *path)
{
	/* Before any directory is made: a request that is malformed fails here already. */
	int length = TRY(upload_next_piece(upload));
	AUTO(file_writer) struct file_writer writer = NO_FILE_WRITER;
	int result = file_writer_begin(&writer, &call->files, path);

	while (result == 0 && length > 0) {
		result = file_writer_add(&writer, upload->decoded.data, length);
		if (result == 0)
			length = TRY(upload_next_piece(upload));
	}
	return files_explain(result ?: file_writer_finish(&writer), "write", path, call->error);
}

static int take_upload(struct call *call)
{
	const char *named = query_value(&call->http.query, "path");
	AUTO(upload) struct upload upload = {&call->http};
	AUTO(json) json_t *written = json_array();

	TRY(call_open_files(call));
	TRY(upload_begin(&upload));
	for (;;) {
		AUTO(string) char *name = NULL;

		if (!TRY(upload_next_file(&upload, &name)))
			break;
		if (!named && (!name || !*name))
			return error_set(call->error, -EINVAL, "the upload names no path");
		if (json_array_size(written) == (named ? 1 : MAX_FILES_AN_UPLOAD))
			return error_set(call->error, -EINVAL, "the upload has too many files");

		AUTO(string) char *path = call_resolve(call, named ?: name);
		TRY(store(call, &upload, path));
		json_array_append_new(written,
				      json_pack("{so so ss}", "name",
						json_from_bytes(strrchr(path, '/') + 1), "path",
						json_from_bytes(path), "type", "file"));
	}
	if (json_array_size(written) == 0)
		return error_set(call->error, -EINVAL, "the form has no field named \"file\"");
	return exchange_reply(&call->http, HTTP_STATUS_OK, TAKE(written));
}

const struct route transfer_routes[] = {
	{"GET", "/files", download},
	{"POST", "/files", take_upload},
	{0},
};
