#!/bin/sh
# Walks and searches a tree that the sandbox has not seen yet.
find /usr/include -name '*.h' -size +1k | wc -l
grep -rl 'struct timespec' /usr/include | wc -l
