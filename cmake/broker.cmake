# The egress broker is a program of its own, which `sentry` carries as bytes (host/launch/broker_image.S).

# Debian 12 has no library of llhttp, but has its C source in the package node-llhttp.
find_library(SENTRY_LLHTTP_LIBRARY libllhttp.a)
find_path(SENTRY_LLHTTP_SOURCE llhttp.c PATHS /usr/share/llhttp)
if(SENTRY_LLHTTP_LIBRARY)
  target_link_libraries(layer_egress PUBLIC ${SENTRY_LLHTTP_LIBRARY})
elseif(SENTRY_LLHTTP_SOURCE)
  file(GLOB llhttp_sources ${SENTRY_LLHTTP_SOURCE}/*.c)
  add_library(llhttp STATIC ${llhttp_sources})
  target_include_directories(llhttp SYSTEM PUBLIC ${SENTRY_LLHTTP_SOURCE}/../include/llhttp)
  target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
  target_compile_options(llhttp PRIVATE -O2 -fPIE -fstack-protector-strong -w)
  target_link_libraries(layer_egress PUBLIC llhttp)
else()
  message(FATAL_ERROR "llhttp is missing: run ./dev build, or install libllhttp-dev or node-llhttp")
endif()

# add_broker_program(NAME [source...]) links it, with any sources of a test's, and makes NAME.bin.
function(add_broker_program name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/src/egress/broker/main.c ${ARGN})
  target_link_libraries(${name} PRIVATE layer_egress)
  target_link_options(${name} PRIVATE $<IF:$<BOOL:${SENTRY_SANITIZE}>,-pie,-static-pie>)
  if(NOT SENTRY_SANITIZE)
    foreach(function dlopen gethostbyname getservbyname getservbyport_r getaddrinfo freeaddrinfo)
      target_link_options(${name} PRIVATE -Wl,--wrap=${function},--undefined=__wrap_${function})
    endforeach()
  endif()
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${name}.bin)
  add_custom_command(OUTPUT ${image} DEPENDS ${name}
    COMMAND ${CMAKE_OBJCOPY} --strip-all $<TARGET_FILE:${name}> ${image})
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/host/launch/broker_image.S PROPERTIES
    OBJECT_DEPENDS ${image} COMPILE_DEFINITIONS BROKER_IMAGE="${image}")
endfunction()

add_broker_program(broker)
set_target_properties(broker PROPERTIES OUTPUT_NAME sentry-broker)
target_sources(layer_host PRIVATE ${PROJECT_BINARY_DIR}/broker.bin)
