#!/bin/sh
# The same program on musl, linked dynamically and statically.
musl-gcc -o dynamic "$(dirname "$0")/threads.c"
musl-gcc -static -o static "$(dirname "$0")/threads.c"
./dynamic
./static
