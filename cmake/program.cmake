# build/sentry: one static, position-independent file. Only the sanitizers need a dynamic one.

# Backtraces come from LLVM's libunwind. The other libunwind (libunwind-dev) will not do: Debian's
# archive of it is not position-independent, and it opens a pipe and calls mincore while it unwinds,
# which the sentry's policy denies. The two packages conflict, so ./dev unpacks LLVM's under
# build/ instead of installing it. Without it the compiler's own unwinder serves, through the
# same interface.
file(GLOB llvm_directories /usr/lib/llvm-*/lib ${PROJECT_SOURCE_DIR}/build/libunwind/usr/lib/llvm-*/lib)
find_file(SENTRY_LIBUNWIND libunwind.a PATHS ${llvm_directories} NO_DEFAULT_PATH
  DOC "LLVM's libunwind, as a static library")
if(NOT SENTRY_LIBUNWIND OR SENTRY_SANITIZE)
  message(STATUS "Backtraces use the compiler's unwinder, and not LLVM's libunwind")
endif()

# Nothing refers to the rows of the system call table, nor to the layouts of snapshots: the linker
# gathers them from sections.
set(gathered_layers base netstack vfs sentry sockets procfs syscalls boot)
list(TRANSFORM gathered_layers REPLACE ".+" "$<TARGET_FILE:layer_\\0>")
set(all_layers -Wl,--whole-archive ${gathered_layers} -Wl,--no-whole-archive layer_host layer_boot)

# add_sentry_program(NAME [source...]) links the program, with any sources of a test's.
function(add_sentry_program name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/src/main.c ${ARGN})
  if(SENTRY_LIBUNWIND AND NOT SENTRY_SANITIZE)
    target_link_options(${name} PRIVATE -Wl,--undefined=_Unwind_Backtrace)
    target_link_libraries(${name} PRIVATE ${SENTRY_LIBUNWIND})
  endif()
  target_link_libraries(${name} PRIVATE ${all_layers})
  # See src/host/cli/out_of_memory.h.
  foreach(function realpath getcwd fopen opendir scandir scandirat)
    target_link_options(${name} PRIVATE -Wl,--wrap=${function})
  endforeach()
  target_link_options(${name} PRIVATE $<IF:$<BOOL:${SENTRY_SANITIZE}>,-pie,-static-pie>)
endfunction()

add_sentry_program(sentry)
set_target_properties(sentry PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Called by this name, it is the OCI runtime.
file(CREATE_LINK sentry ${PROJECT_BINARY_DIR}/runsc-c SYMBOLIC)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set_source_files_properties(src/host/doctor/profile_texts.S PROPERTIES
  INCLUDE_DIRECTORIES ${packaging}
  OBJECT_DEPENDS "${packaging}/apparmor-profile;${packaging}/docker-seccomp.json")

set(drivers ${PROJECT_SOURCE_DIR}/src/host/interpreter)
set_source_files_properties(${drivers}/drivers.S PROPERTIES
  INCLUDE_DIRECTORIES ${drivers}
  OBJECT_DEPENDS "${drivers}/driver.py;${drivers}/driver.js;${drivers}/driver.sh")
