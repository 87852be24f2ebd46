#include "egress/inspect/websocket.h"

/* In the first byte. */
#define FINAL 0x80
#define EXTENSION_BITS 0x70
#define CONTROL 0x08
#define OPCODE_MASK 0x0f
/* In the second. */
#define SCRAMBLED 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

static size_t length_bytes(uint8_t code)
{
	return code == LENGTH_IN_8_BYTES ? 8 : code == LENGTH_IN_2_BYTES ? 2 : 0;
}

static void put_header(uint8_t first, uint64_t length, struct text *out)
{
	uint8_t code = length > UINT16_MAX ? LENGTH_IN_8_BYTES : MIN(length, LENGTH_IN_2_BYTES);
	uint64_t wide = htobe64(length);

	text_append(out, (uint8_t[]){first, code}, 2);
	text_append(out, (char *)(&wide + 1) - length_bytes(code), length_bytes(code));
}

static int take_header_byte(struct websocket_filter *filter, uint8_t byte)
{
	uint8_t *header = filter->header;

	header[filter->header_length++] = byte;
	if (filter->header_length < 2 || filter->header_length < 2 + length_bytes(header[1]))
		return 0;
	if ((header[0] & EXTENSION_BITS) || (header[1] & SCRAMBLED) ||
	    ((header[0] & CONTROL) && header[1] > WEBSOCKET_MAX_CONTROL_BYTES))
		return -EBADMSG;
	filter->left = length_bytes(header[1]) ? 0 : header[1];
	for (size_t i = 2; i < filter->header_length; i++)
		filter->left = filter->left << 8 | header[i];
	if (!(header[0] & CONTROL) && (header[0] & OPCODE_MASK))
		filter->next_opcode = header[0] & OPCODE_MASK;
	filter->header_length = 0;
	filter->control_length = 0;
	filter->in_payload = true;
	return 0;
}

static int take_control(struct websocket_filter *filter, const char *bytes, size_t length,
			struct text *out)
{
	memcpy(filter->control + filter->control_length, bytes, length);
	filter->control_length += length;
	if (filter->left > 0)
		return 0;
	put_header(filter->header[0], filter->control_length, out);
	return mask_append(filter->mask.secrets, filter->control, filter->control_length, out);
}

/* What is ready goes out as a frame of its own: one in between may cut a message anew (5.4). */
static int take_data(struct websocket_filter *filter, const char *bytes, size_t length,
		     struct text *out)
{
	bool last = filter->left == 0 && (filter->header[0] & FINAL);
	struct piece ready;

	TRY(mask_feed(&filter->mask, bytes, length, last, &ready));
	if (ready.length > 0 || last) {
		put_header(filter->next_opcode | (last ? FINAL : 0), ready.length, out);
		text_append(out, ready.bytes, ready.length);
		filter->next_opcode = 0;
	}
	return 0;
}

int websocket_filter_feed(struct websocket_filter *filter, const char *bytes, size_t length,
			  struct text *out)
{
	for (const char *end = bytes + length; bytes < end;) {
		if (!filter->in_payload)
			TRY(take_header_byte(filter, *bytes++));
		if (!filter->in_payload)
			continue;

		size_t taken = MIN(filter->left, (size_t)(end - bytes));
		filter->left -= taken;
		filter->in_payload = filter->left > 0;
		if (filter->header[0] & CONTROL)
			TRY(take_control(filter, bytes, taken, out));
		else
			TRY(take_data(filter, bytes, taken, out));
		bytes += taken;
	}
	return 0;
}
