# Each targets/NAME.c becomes fuzz_NAME: with libFuzzer under SENTRY_FUZZ, else with replay.c.

add_sentry_program(recording_sentry support/recorder.c ../support/keep_environment.c)
target_include_directories(recording_sentry PRIVATE .)
foreach(function execveat thread_run thread_read thread_read_sent mm_read copy_string_from_guest)
  target_link_options(recording_sentry PRIVATE -Wl,--wrap=${function})
endforeach()

# They are of use only under the sanitizers, but the linter looks for their flags in every build.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)

add_library(scripted OBJECT support/failures.c support/furniture.c support/host_figures.c
  support/host_project.c support/host_streams.c support/script.c support/scripted_kernel.c
  support/scripted_platform.c support/scripted_snapshot.c)
target_include_directories(scripted PRIVATE .)
target_link_libraries(scripted PUBLIC layer_host layer_boot)
# The real platform is linked too, for what the script leaves alone, and the first definition wins.
target_link_options(scripted INTERFACE -Wl,--allow-multiple-definition)
foreach(function clock_gettime message_send message_receive sync_service_submit spill_destroy
    heap_alloc heap_alloc_array heap_alloc_uninitialized heap_resize heap_strdup heap_strndup
    heap_charge)
  target_link_options(scripted INTERFACE -Wl,--wrap=${function})
endforeach()

file(GLOB phrases CONFIGURE_DEPENDS vocabularies/*.c)
add_library(vocabularies OBJECT ${phrases})
add_library(script_mutator OBJECT support/script_mutator.c)
foreach(library vocabularies script_mutator)
  target_include_directories(${library} PRIVATE .)
  target_link_libraries(${library} PUBLIC layer_boot)
endforeach()

add_executable(state_maker support/state_maker.c support/replay.c)
target_include_directories(state_maker PRIVATE .)
target_link_libraries(state_maker PRIVATE scripted vocabularies ${all_layers})
target_link_options(state_maker PRIVATE -Wl,--wrap=state_write)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_include_directories(fuzz_${name} PRIVATE .)
  if(name MATCHES "^(calls|hostfs|journal|namespaces)$")
    target_link_libraries(fuzz_${name} PRIVATE scripted vocabularies ${all_layers})
    if(SENTRY_FUZZ)
      target_link_libraries(fuzz_${name} PRIVATE script_mutator)
    endif()
  elseif(name STREQUAL loader)
    target_link_libraries(fuzz_${name} PRIVATE scripted ${all_layers})
  elseif(name STREQUAL layers)
    target_link_libraries(fuzz_${name} PRIVATE layer_unpacker)
  elseif(name MATCHES "^(changes|git_config|oci|policy|service|snapshot)$")
    target_link_libraries(fuzz_${name} PRIVATE ${all_layers})
  else()
    target_link_libraries(fuzz_${name} PRIVATE layer_host layer_boot)
  endif()
  if(SENTRY_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE support/replay.c)
  endif()
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_link_options(fuzz_broker PRIVATE -Wl,--wrap=connect)
target_link_options(fuzz_layers PRIVATE -Wl,--wrap=progress_add,--gc-sections)
target_link_options(fuzz_patching PRIVATE
  -Wl,--wrap=space_read,--wrap=channel_queue,--wrap=thread_protect,--wrap=thread_commit)

# These add 0 to the NULL of an empty array, which clang's check takes for an overflow.
if(SENTRY_FUZZ)
  file(GLOB sources ${PROJECT_SOURCE_DIR}/src/host/changes/*.c ${PROJECT_SOURCE_DIR}/src/host/held/*.c)
  set_source_files_properties(${sources} TARGET_DIRECTORY layer_host
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
  file(GLOB sources ${PROJECT_SOURCE_DIR}/src/sentry/snapshot/*_memory.c)
  set_source_files_properties(${sources} TARGET_DIRECTORY layer_sentry
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
