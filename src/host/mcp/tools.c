#include "host/mcp/tools.h"

#include <string.h>

#include "host/text/encodings.h"
#include "host/text/user_path.h"

#define MAX_IMAGES 4

static const struct tool *const tools[] = {
	&run_command_tool, &run_code_tool, &read_file_tool, &write_file_tool,
	&edit_file_tool,   &diff_tool,	   &snapshot_tool,  &rollback_tool,
};

static const char *const type_names[] = {[JSON_STRING] = "string",
					 [JSON_INTEGER] = "integer",
					 [JSON_REAL] = "number",
					 [JSON_TRUE] = "boolean"};

static json_t *describe(const struct tool *tool)
{
	json_t *properties = json_object(), *required = json_array();

	for (const struct tool_parameter *parameter = tool->parameters; parameter->name;
	     parameter++) {
		json_object_set_new(properties, parameter->name,
				    json_pack("{ss ss}", "type", type_names[parameter->type],
					      "description", parameter->description));
		if (parameter->is_required)
			json_array_append_new(required, json_string(parameter->name));
	}
	/* clang-format off */
	return json_pack("{ss ss s{ss so so sb} s{sb}}",
		"name", tool->name,
		"description", tool->description,
		"inputSchema",
			"type", "object",
			"properties", properties,
			"required", required,
			"additionalProperties", false,
		"annotations",
			"readOnlyHint", tool->only_reads);
	/* clang-format on */
}

json_t *tools_describe(void)
{
	json_t *list = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
		json_array_append_new(list, describe(tools[i]));
	return list;
}

const struct tool *tool_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		if (strcmp(tools[i]->name, name) == 0)
			return tools[i];
	}
	return NULL;
}

static int check_arguments(const struct tool *tool, json_t *arguments, struct error *error)
{
	AUTO(json) json_t *unknown = arguments ? json_copy(arguments) : json_object();
	json_t *value;

	TRY(json_expect(unknown, "arguments", JSON_OBJECT, error));
	for (const struct tool_parameter *parameter = tool->parameters; parameter->name;
	     parameter++) {
		TRY((parameter->is_required ? json_require : json_find)(
			unknown, parameter->name, parameter->type, &value, error));
		if (json_is_string(value) &&
		    strlen(json_string_value(value)) != json_string_length(value))
			return error_set(error, -EINVAL, "%s: it holds a NUL", parameter->name);
		json_object_del(unknown, parameter->name);
	}
	if (json_object_size(unknown) > 0)
		return error_set(error, -EINVAL, "%s has no parameter %.100s", tool->name,
				 json_object_iter_key(json_object_iter(unknown)));
	return 0;
}

json_t *tool_run(const struct tool *tool, const char *sandbox, json_t *arguments, int client)
{
	struct error error = {0};
	struct tool_use use = {sandbox,	       arguments, client, NO_VISIT, .images = json_array(),
			       .error = &error};
	int result = check_arguments(tool, arguments, &error);

	if (result == 0)
		result = visit_begin(&use.visit, sandbox, &error);
	if (result == 0)
		result = named_state_explain(&use.visit.state, tool->use(&use), &error);
	if (result < 0)
		text_puts(&use.text, error.message);
	json_array_insert_new(use.images, 0,
			      json_pack("{ss so}", "type", "text", "text",
					json_from_output(text_string(&use.text), use.text.length)));
	text_cleanup(&use.text);
	visit_cleanup(&use.visit);
	return json_pack("{so sb}", "content", use.images, "isError", result < 0 || use.has_failed);
}

const char *tool_text(const struct tool_use *use, const char *name)
{
	return json_string_value(json_object_get(use->arguments, name));
}

char *tool_path(const struct tool_use *use, const char *path)
{
	const struct command_spec *defaults = &use->visit.attachment.defaults;
	const char *home = string_list_after(&defaults->environment, "HOME=") ?: "";

	return path_from_user(defaults->directory, home[0] == '/' ? home : "/", path);
}

bool tool_switch(const struct tool_use *use, const char *name)
{
	return json_is_true(json_object_get(use->arguments, name));
}

void tool_add_image(struct tool_use *use, const char *type, const char *base64)
{
	static const char note[] = "[more images, or larger ones, are left out]\n";
	AUTO(text) struct text bytes = {0};

	if (json_array_size(use->images) < MAX_IMAGES && base64_read(base64, &bytes) == 0 &&
	    bytes.length <= MAX_IMAGE_BYTES)
		json_array_append_new(use->images, json_pack("{ss ss ss}", "type", "image",
							     "mimeType", type, "data", base64));
	else if (!strstr(text_string(&use->text), note))
		text_puts(&use->text, note);
}
