#pragma once

/*
 * From now on a text that cannot grow ends the program, as must_have() does. It is for the host's
 * side, where a text that had lost a part would pass for a whole request, answer or file.
 */
void text_insist_on_memory(void);
