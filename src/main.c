/* One program has several parts to play, and tells which by the name that it is called under. */
#include <string.h>

#include "base/exit_status.h"
#include "boot/sentry_process.h"
#include "egress/dns_relay/relay.h"
#include "gofer/gofer.h"
#include "host/cli/command.h"
#include "host/cli/out_of_memory.h"
#include "host/oci/command.h"
#include "host/text/process_title.h"
#include "wire/control.h"

int main(int count, char **arguments)
{
	if (count == 0)
		return EXIT_OWN_ERROR;
	if (strcmp(arguments[0], SENTRY_PROGRAM_NAME) == 0)
		sentry_program_main();
	if (strcmp(arguments[0], GOFER_PROGRAM_NAME) == 0)
		gofer_program_main();
	if (strcmp(arguments[0], DNS_RELAY_PROGRAM_NAME) == 0)
		dns_relay_program_main(count > 1);

	insist_on_memory();

	char **words = process_title_init(count, arguments);
	return strstr(basename(words[0]), "runsc") ? oci_main(words + 1) : cli_main(words + 1);
}
