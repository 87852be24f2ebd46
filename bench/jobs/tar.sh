#!/bin/sh
# Packs the kernel's headers with gzip, and unpacks them.
tar -C /usr/include -cf - linux | gzip -1 >headers.tar.gz
tar -xzf headers.tar.gz
