#!/bin/sh
# runc in our place, in a rig whose cgroups are read-only. It does without one only if none is named.
previous=
for argument; do
	[ "$previous" != --bundle ] || sed -i 's/"cgroupsPath":"[^"]*"/"cgroupsPath":""/' "$argument/config.json"
	previous=$argument
done
exec /usr/sbin/runc --rootless=true "$@"
