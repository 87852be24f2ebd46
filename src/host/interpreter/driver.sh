#!/bin/bash
# Runs bash for the code interpreter, as interpreter.h describes. The code shares this shell, so the
# names here begin with two underscores.

exec {__channel}<&0 </dev/null
__count=0
__environment=

__emit() {
	# shellcheck disable=SC2059
	printf "{\"type\":$1}\n" "${@:2}" >&"$__channel"
}

# Not from $SRANDOM, which bash has only since 5.1.
__reseed() {
	local __uuid
	IFS= read -r __uuid </proc/sys/kernel/random/uuid && RANDOM=$((16#${__uuid:0:7}))
}

trap : INT
while IFS= read -r -d '' -u "$__channel" __kind && IFS= read -r -d '' -u "$__channel" __value; do
	case $__kind in
	sync) __emit '"synced","id":"%s"' "$__value" ;;
	env) printf -v __environment '%s %q=%q' "$__environment" "${__value%%=*}" "${__value#*=}" ;;
	copied) if [[ $__value ]]; then export "${__value?}"; else __reseed; fi ;;
	run)
		__emit '"number_of_executions","execution_count":%d' $((++__count))
		# It is sourced, so that what it declares lasts and an interrupt can return from it.
		trap 'return 130 2>/dev/null' INT
		eval "$__environment source /dev/fd/9" 9<<<"$__value"
		__status=$?
		trap : INT
		__environment=
		((__status == 0)) ||
			__emit '"error","name":"CalledProcessError","value":"%d","traceback":""' "$__status"
		__emit '"end_of_execution"'
		;;
	esac
done
