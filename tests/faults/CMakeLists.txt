# The program and its broker again, with allocations that can be made to fail.
add_broker_program(faulty_broker failing_allocator.c)
add_sentry_program(faulty_sentry failing_allocator.c ../support/keep_environment.c
  ${PROJECT_SOURCE_DIR}/src/host/launch/broker_image.S faulty_broker.bin)
target_link_options(faulty_sentry PRIVATE -Wl,--wrap=execveat)
foreach(function malloc calloc realloc heap_charge memfd_create mmap
    seccomp_export_bpf seccomp_rule_add_array)
  target_link_options(faulty_broker PRIVATE -Wl,--wrap=${function})
  target_link_options(faulty_sentry PRIVATE -Wl,--wrap=${function})
endforeach()
