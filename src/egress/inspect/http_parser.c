#include "egress/inspect/http_parser.h"

#include <inttypes.h>
#include <string.h>

#include "egress/inspect/opening.h"

static struct http_parser *parser_of(llhttp_t *state)
{
	return CONTAINER_OF(state, struct http_parser, state);
}

int http_reject(struct http_parser *parser, const char *complaint)
{
	parser->complaint = complaint;
	return -EBADMSG;
}

/* Turns a handler's result into one for llhttp. */
static int relay_result(struct http_parser *parser, int result)
{
	if (result >= 0)
		return result;
	parser->failure = result;
	return -1;
}

static int collect(struct http_parser *parser, struct text *text, const char *bytes, size_t length)
{
	if (parser->subject.length + parser->fields.length + length > HTTP_MAX_HEAD_BYTES)
		return http_reject(parser, "its headers are longer than 128 KiB");
	for (size_t i = 0; i < length; i++) {
		if (((uint8_t)bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == '\x7f')
			return http_reject(parser, "a header holds a control character");
	}
	text_append(text, bytes, length);
	return text->failed ? -ENOMEM : 0;
}

static void end_value(struct http_parser *parser)
{
	struct text *fields = &parser->fields;

	if (!parser->in_value || fields->failed)
		return;
	while (fields->data[fields->length - 1] == ' ' || fields->data[fields->length - 1] == '\t')
		fields->length--;
	text_append(fields, "", 1);
	parser->in_value = false;
}

static int on_begin(llhttp_t *state)
{
	struct http_parser *parser = parser_of(state);

	text_cleanup(&parser->subject);
	text_cleanup(&parser->fields);
	parser->in_value = false;
	parser->in_body = false;
	return 0;
}

static int on_subject(llhttp_t *state, const char *bytes, size_t length)
{
	struct http_parser *parser = parser_of(state);

	return relay_result(parser, collect(parser, &parser->subject, bytes, length));
}

static int on_name(llhttp_t *state, const char *bytes, size_t length)
{
	struct http_parser *parser = parser_of(state);

	if (parser->in_body)
		return 0;
	end_value(parser);
	for (size_t i = 0; i < length; i++) {
		if (!http_is_token_character(bytes[i]))
			return relay_result(parser, http_reject(parser, "a header's name is bad"));
	}
	return relay_result(parser, collect(parser, &parser->fields, bytes, length));
}

static int on_name_end(llhttp_t *state)
{
	struct http_parser *parser = parser_of(state);

	if (!parser->in_body) {
		text_append(&parser->fields, "", 1);
		parser->in_value = true;
	}
	return 0;
}

static int on_value(llhttp_t *state, const char *bytes, size_t length)
{
	struct http_parser *parser = parser_of(state);

	if (parser->in_body)
		return 0;
	return relay_result(parser, collect(parser, &parser->fields, bytes, length));
}

static int check_framing(struct http_parser *parser)
{
	const llhttp_t *state = &parser->state;
	size_t codings = 0;

	if (parser->fields.failed)
		return -ENOMEM;
	if (state->http_major != 1)
		return http_reject(parser, "it is not HTTP/1");
	for (struct http_field field = {0}; http_next_field(parser, &field);) {
		if (!field.name[0])
			return http_reject(parser, "a header has no name");
		if (strcasecmp(field.name, "Transfer-Encoding") != 0)
			continue;
		if (codings++ || strcasecmp(field.value, "chunked") != 0 || state->http_minor == 0)
			return http_reject(parser, "its Transfer-Encoding is not plain chunked");
	}
	parser->chunked = codings > 0;
	if (parser->chunked != !!(state->flags & F_CHUNKED) ||
	    (parser->chunked && (state->flags & F_CONTENT_LENGTH)))
		return http_reject(parser, "its length is ambiguous");
	return 0;
}

static int on_head(llhttp_t *state)
{
	struct http_parser *parser = parser_of(state);

	end_value(parser);
	parser->in_body = true;
	return relay_result(parser, check_framing(parser) ?: parser->handlers->head(parser));
}

static int on_body(llhttp_t *state, const char *bytes, size_t length)
{
	struct http_parser *parser = parser_of(state);

	return relay_result(parser, parser->handlers->body(parser, bytes, length));
}

static int on_end(llhttp_t *state)
{
	struct http_parser *parser = parser_of(state);

	return relay_result(parser, parser->handlers->end(parser));
}

void http_parser_init(struct http_parser *parser, llhttp_type_t type,
		      const struct http_handlers *handlers)
{
	static const llhttp_settings_t settings = {
		.on_message_begin = on_begin,
		.on_url = on_subject,
		.on_status = on_subject,
		.on_header_field = on_name,
		.on_header_field_complete = on_name_end,
		.on_header_value = on_value,
		.on_headers_complete = on_head,
		.on_body = on_body,
		.on_message_complete = on_end,
	};

	*parser = (struct http_parser){.handlers = handlers};
	llhttp_init(&parser->state, type, &settings);
}

void http_parser_cleanup(struct http_parser *parser)
{
	text_cleanup(&parser->subject);
	text_cleanup(&parser->fields);
}

static int outcome(struct http_parser *parser, llhttp_errno_t code)
{
	if (code == HPE_OK || parser->failure)
		return parser->failure;
	return http_reject(parser, llhttp_get_error_reason(&parser->state) ?: "it is malformed");
}

int http_parser_feed(struct http_parser *parser, const char *bytes, size_t length, size_t *used)
{
	llhttp_errno_t code = llhttp_execute(&parser->state, bytes, length);

	*used = length;
	if (code != HPE_PAUSED_UPGRADE)
		return outcome(parser, code);
	*used = llhttp_get_error_pos(&parser->state) - bytes;
	llhttp_resume_after_upgrade(&parser->state);
	return HTTP_UPGRADE;
}

int http_parser_finish(struct http_parser *parser)
{
	return outcome(parser, llhttp_finish(&parser->state));
}

bool http_next_field(const struct http_parser *parser, struct http_field *field)
{
	const char *start = text_string(&parser->fields);

	field->name = field->value ? strchr(field->value, '\0') + 1 : start;
	if (field->name >= start + parser->fields.length)
		return false;
	field->value = strchr(field->name, '\0') + 1;
	return true;
}

const char *http_find_field(const struct http_parser *parser, const char *name)
{
	for (struct http_field field = {0}; http_next_field(parser, &field);) {
		if (strcasecmp(field.name, name) == 0)
			return field.value;
	}
	return NULL;
}

bool http_field_is_among(const struct http_field *field, const char *const *names)
{
	while (*names && strcasecmp(field->name, *names) != 0)
		names++;
	return *names;
}

bool http_field_is_framing(const struct http_field *field)
{
	static const char *const framing[] = {"Content-Length", "Transfer-Encoding", NULL};

	return http_field_is_among(field, framing);
}

void http_end_head(const struct http_parser *parser, struct text *out)
{
	if (parser->chunked)
		text_puts(out, "Transfer-Encoding: chunked\r\n");
	else if (parser->state.flags & F_CONTENT_LENGTH)
		text_printf(out, "Content-Length: %" PRIu64 "\r\n", parser->state.content_length);
	text_puts(out, "\r\n");
}

void http_put_body(const struct http_parser *parser, const char *bytes, size_t length,
		   struct text *out)
{
	if (length == 0)
		return;
	if (parser->chunked)
		text_printf(out, "%zx\r\n", length);
	text_append(out, bytes, length);
	if (parser->chunked)
		text_puts(out, "\r\n");
}

void http_end_body(const struct http_parser *parser, struct text *out)
{
	if (parser->chunked)
		text_puts(out, "0\r\n\r\n");
}
