# A stub is a freestanding program, which the sentry carries as bytes (platform/spaces/images.S).
# Each platform has its own: src/platform/stub/ and the CPU's part of it, with whatever
# src/platform/NAME/stub/ and the CPU's part of that replace.
set(platform_dir ${PROJECT_SOURCE_DIR}/src/platform)
set(stub_dir ${platform_dir}/stub)

add_library(stub_flags INTERFACE)
target_link_libraries(stub_flags INTERFACE warnings)
target_include_directories(stub_flags INTERFACE
  ${PROJECT_BINARY_DIR}/layers/base ${PROJECT_BINARY_DIR}/layers/platform)
target_compile_options(stub_flags INTERFACE
  -O2 -fPIE -ffreestanding -fno-builtin -mgeneral-regs-only -fno-strict-aliasing
  -fno-stack-protector -fno-stack-clash-protection -fcf-protection=none
  -fno-asynchronous-unwind-tables -fno-sanitize=all -U_FORTIFY_SOURCE)
# Clang's unrolled loops would make the stub outgrow its place.
target_compile_options(stub_flags INTERFACE $<$<C_COMPILER_ID:Clang>:-fno-unroll-loops>)
target_link_options(stub_flags INTERFACE
  -nostdlib -static -no-pie -Wl,--build-id=none,-e,0 -T ${stub_dir}/stub.ld)

file(GLOB stub_sources CONFIGURE_DEPENDS
  ${stub_dir}/*.c ${arch_dir}/platform/stub/*.c ${arch_dir}/platform/stub/*.S)
add_library(stub_objects OBJECT ${stub_sources})
target_link_libraries(stub_objects PUBLIC stub_flags)

foreach(name seccomp ptrace kvm)
  file(GLOB own_sources CONFIGURE_DEPENDS
    ${platform_dir}/${name}/stub/*.c ${arch_dir}/platform/${name}/stub/*.c)
  add_executable(${name}_stub ${own_sources})
  target_link_libraries(${name}_stub PRIVATE stub_objects)
  set_target_properties(${name}_stub PROPERTIES LINK_DEPENDS ${stub_dir}/stub.ld)

  set(image ${PROJECT_BINARY_DIR}/${name}_stub.bin)
  add_custom_command(OUTPUT ${image} DEPENDS ${name}_stub
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:${name}_stub> ${image})
  list(APPEND stub_images ${image})
endforeach()

target_sources(layer_platform PRIVATE ${stub_images})
set_source_files_properties(${platform_dir}/spaces/images.S PROPERTIES
  OBJECT_DEPENDS "${stub_images}" COMPILE_OPTIONS -Wa,-I${PROJECT_BINARY_DIR})
