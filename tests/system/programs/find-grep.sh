#!/bin/sh
find /usr/include -printf '%y %m %p %l\n' | sort | sha256sum
find /usr/include -type f -printf '%s %T@ %p\n' | sort | sha256sum
grep -rc 'struct timespec' /usr/include | grep -v ':0$' | sort
