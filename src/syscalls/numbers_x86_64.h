/* Call numbers: the host headers', and those that are newer than some headers. */
#pragma once

#include <sys/syscall.h>
