# Compiler settings. `warnings` is for all our code, `product_flags` for what runs as the sentry.

add_library(warnings INTERFACE)
target_compile_definitions(warnings INTERFACE _GNU_SOURCE)
target_compile_options(warnings INTERFACE
  -Wall -Wextra -Werror -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
  -Wimplicit-fallthrough -Wno-unused-parameter -Wno-missing-field-initializers)

add_library(product_flags INTERFACE)
target_link_libraries(product_flags INTERFACE warnings)
target_compile_definitions(product_flags INTERFACE SENTRY_VERSION="${PROJECT_VERSION}")
target_compile_options(product_flags INTERFACE
  -fPIE -fno-strict-aliasing -fstack-protector-strong -fstack-clash-protection)
target_link_options(product_flags INTERFACE -Wl,-z,relro,-z,now,-z,noexecstack)

# Each of a sandbox's processes reads the relocations at its start. glibc 2.36 takes them packed.
include(CheckCSourceRuns)
set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie -Wl,--fatal-warnings,-z,pack-relative-relocs)
check_c_source_runs("int value, *pointer = &value; int main(void) { return pointer != &value; }"
  CAN_PACK_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(CAN_PACK_RELOCATIONS)
  target_link_options(product_flags INTERFACE -Wl,-z,pack-relative-relocs)
endif()

# A local that the code forgets to set then carries nothing of the sentry's to a guest. GCC 12 has it.
include(CheckCCompilerFlag)
check_c_compiler_flag(-ftrivial-auto-var-init=zero CAN_ZERO_LOCALS)
if(CAN_ZERO_LOCALS)
  target_compile_options(product_flags INTERFACE -ftrivial-auto-var-init=zero)
else()
  message(STATUS "This compiler cannot zero local variables")
endif()

if(SENTRY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(product_flags INTERFACE ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(product_flags INTERFACE ${sanitizers})
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  target_compile_options(product_flags INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# For clang alone, which does not define the macro. Warnings are the other builds' business.
option(SENTRY_FUZZ "Instrument for libFuzzer; needs SENTRY_SANITIZE" OFF)
if(SENTRY_FUZZ)
  target_compile_options(product_flags INTERFACE -O1 -fsanitize=fuzzer-no-link)
  target_compile_definitions(product_flags INTERFACE __SANITIZE_ADDRESS__)
  target_compile_options(warnings INTERFACE -w)
endif()

# For clang alone. %c keeps the counters in a mapped file, and %m shares it between processes.
option(SENTRY_COUNT_LINES "Count the lines that run, for ./dev lines" OFF)
if(SENTRY_COUNT_LINES)
  set(profiling -fprofile-instr-generate=${PROJECT_BINARY_DIR}/profiles/%c%m.profraw)
  target_compile_options(product_flags INTERFACE ${profiling} -fcoverage-mapping
    -fprofile-update=atomic "SHELL:-mllvm -runtime-counter-relocation")
  target_link_options(product_flags INTERFACE ${profiling})
  target_compile_options(warnings INTERFACE -w)
endif()

if(SENTRY_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL "Debug")
  target_compile_definitions(product_flags INTERFACE SENTRY_DEBUG)
endif()
