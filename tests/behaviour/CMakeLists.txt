# Each SUBJECT.c becomes an ordinary Linux program, the target behaviour_SUBJECT.
add_library(check STATIC support/check.c support/helpers.c support/runner.c)
target_include_directories(check PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(check PUBLIC warnings pthread rt m util)
# Tests make wrong calls on purpose: the kernel must be the one to refuse them, not the compiler or
# the C library. They are not optimised, so that each call and access happens as written.
target_compile_options(check PUBLIC
  -O0 -U_FORTIFY_SOURCE -Wno-nonnull -Wno-unused-result -Wno-unused-value
  $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow -Wno-stringop-overread -Wno-format-truncation>)

add_custom_target(behaviour_tests)
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  get_filename_component(subject ${source} NAME_WE)
  add_executable(behaviour_${subject} ${source})
  target_link_libraries(behaviour_${subject} PRIVATE check)
  add_dependencies(behaviour_tests behaviour_${subject})
  add_test(NAME behaviour_${subject} COMMAND behaviour_${subject})
endforeach()
