#include "host/serve/http/upload.h"

#include <string.h>

#include "base/text.h"

#define FORM_TYPE "multipart/form-data"
#define GZIP_WINDOW (MAX_WBITS + 16)
#define MAX_BOUNDARY 200

/* Browsers and the SDKs escape these three in a file's name, and leave other percent signs. */
static char unescaped(const char *text)
{
	if (has_prefix(text, "%22"))
		return '"';
	if (has_prefix(text, "%0A"))
		return '\n';
	return has_prefix(text, "%0D") ? '\r' : '\0';
}

/* Reads a token or a quoted string, and moves past it. */
static char *read_value(const char **cursor)
{
	AUTO(text) struct text value = {0};
	bool is_quoted = **cursor == '"';
	const char *next = *cursor + is_quoted;

	for (; *next && !strchr(is_quoted ? "\"\r" : "; \r", *next); next++) {
		char byte = unescaped(next);

		if (byte)
			next += 2;
		else if (is_quoted && *next == '\\' && (next[1] == '\\' || next[1] == '"'))
			next++;
		text_append(&value, byte ? &byte : next, 1);
	}
	*cursor = next;
	return string_copy(text_string(&value));
}

/* The value of `name` in a header such as: form-data; name="file"; filename="a". Or NULL. */
static char *parameter(const char *header, const char *name)
{
	for (const char *next = header; *(next += strcspn(next, ";\r")) == ';';) {
		const char *key = next + 1 + strspn(next + 1, " \t");
		size_t length = strcspn(key, "=;\r");

		next = key + length + (key[length] == '=');

		AUTO(string) char *value = read_value(&next);
		if (length == strlen(name) && strncasecmp(key, name, length) == 0)
			return TAKE(value);
	}
	return NULL;
}

int upload_begin(struct upload *upload)
{
	struct error *error = &upload->exchange->error;
	const char *type = exchange_header(upload->exchange, "Content-Type") ?: "";
	const char *encoding = exchange_header(upload->exchange, "Content-Encoding") ?: "identity";

	if (strcasecmp(encoding, "gzip") == 0) {
		if (inflateInit2(&upload->gzip, GZIP_WINDOW) != Z_OK)
			return error_set(error, -ENOMEM, "out of memory");
		upload->is_gzipped = true;
	} else if (strcasecmp(encoding, "identity") != 0) {
		return error_set(error, -EINVAL, "the encoding %.50s is unknown; use gzip",
				 encoding);
	}
	if (strncasecmp(type, FORM_TYPE, strlen(FORM_TYPE)) != 0)
		return 0;

	AUTO(string) char *boundary = parameter(type, "boundary");
	if (!boundary || !*boundary || strlen(boundary) > MAX_BOUNDARY)
		return error_set(error, -EINVAL, "the form has no usable boundary");
	upload->delimiter = string_format("\r\n--%s", boundary);
	/* So the first boundary looks like the others. */
	text_puts(&upload->decoded, "\r\n");
	return 0;
}

void upload_cleanup(struct upload *upload)
{
	if (upload->is_gzipped)
		inflateEnd(&upload->gzip);
	text_cleanup(&upload->decoded);
	free(upload->delimiter);
}

static int inflate_some(struct upload *upload, struct text *body)
{
	char block[HTTP_INPUT_BYTES];
	z_stream *gzip = &upload->gzip;

	if (upload->gzip_has_ended)
		inflateReset(gzip); /* another member follows */
	gzip->next_in = (Bytef *)body->data;
	gzip->avail_in = body->length;
	gzip->next_out = (Bytef *)block;
	gzip->avail_out = sizeof(block);

	int result = inflate(gzip, Z_NO_FLUSH);
	if (result != Z_OK && result != Z_STREAM_END)
		return error_set(&upload->exchange->error, -EINVAL, "the upload is not valid gzip");
	upload->gzip_has_ended = result == Z_STREAM_END;
	text_consume(body, body->length - gzip->avail_in);
	text_append(&upload->decoded, block, sizeof(block) - gzip->avail_out);
	return 0;
}

/* Returns 1 once `decoded` has this many bytes, or 0 if the body ends first. */
static int await_decoded(struct upload *upload, size_t length)
{
	struct text *body = &upload->exchange->request->body;
	struct error *error = &upload->exchange->error;

	while (upload->decoded.length < length) {
		if (upload->decoded.failed)
			return error_set(error, -ENOMEM, "out of memory");
		if (!TRY(exchange_await_body(upload->exchange, 1)))
			return upload->is_gzipped && !upload->gzip_has_ended
				       ? error_set(error, -EINVAL, "the upload's gzip is cut short")
				       : 0;
		if (upload->is_gzipped) {
			TRY(inflate_some(upload, body));
			continue;
		}
		text_append(&upload->decoded, body->data, body->length);
		text_consume(body, body->length);
	}
	return 1;
}

static int await_form(struct upload *upload, size_t length)
{
	if (TRY(await_decoded(upload, length)))
		return 0;
	return error_set(&upload->exchange->error, -EINVAL, "the form is cut short");
}

int upload_next_piece(struct upload *upload)
{
	struct text *decoded = &upload->decoded;

	text_consume(decoded, upload->given);
	upload->given = 0;
	if (!upload->delimiter) {
		TRY(await_decoded(upload, 1));
		upload->given = decoded->length;
		return (int)upload->given;
	}

	size_t length = strlen(upload->delimiter);
	TRY(await_form(upload, length));

	const char *found = memmem(decoded->data, decoded->length, upload->delimiter, length);
	upload->given = found ? (size_t)(found - decoded->data) : decoded->length - length + 1;
	return (int)upload->given;
}

/* Returns 1 and the headers of the next part, or 0 after the last. */
static int next_part(struct upload *upload, char **headers)
{
	struct text *decoded = &upload->decoded;
	const char *end;

	while (TRY(upload_next_piece(upload)))
		continue;
	text_consume(decoded, strlen(upload->delimiter));
	TRY(await_form(upload, 2));
	if (has_prefix(decoded->data, "--"))
		return 0;
	while (!(end = memmem(decoded->data, decoded->length, "\r\n\r\n", 4))) {
		if (decoded->length > MAX_HEAD_BYTES)
			return error_set(&upload->exchange->error, -E2BIG,
					 "a part of the form has too many headers");
		TRY(await_form(upload, decoded->length + 1));
	}
	*headers = must_have(strndup(decoded->data, end - decoded->data));
	text_consume(decoded, end + 4 - decoded->data);
	return 1;
}

int upload_next_file(struct upload *upload, char **name)
{
	bool is_first = !upload->has_begun;

	upload->has_begun = true;
	if (!upload->delimiter)
		return is_first;
	for (;;) {
		AUTO(string) char *headers = NULL;

		if (!TRY(next_part(upload, &headers)))
			break;

		const char *disposition = strcasestr(headers, "\r\nContent-Disposition:");
		AUTO(string) char *field = disposition ? parameter(disposition + 2, "name") : NULL;
		if (field && strcmp(field, "file") == 0) {
			*name = parameter(disposition + 2, "filename");
			return 1;
		}
	}
	/* What follows the last boundary is a line break, so that the connection can be kept. */
	TRY(await_decoded(upload, MAX_HEAD_BYTES));
	return 0;
}
