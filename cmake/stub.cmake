# The stub is a freestanding program, which the sentry carries as bytes (platform/seccomp/image.S).
set(stub_dir ${PROJECT_SOURCE_DIR}/src/platform/stub)
set(stub_image ${PROJECT_BINARY_DIR}/stub.bin)
file(GLOB stub_sources CONFIGURE_DEPENDS ${stub_dir}/*.c ${stub_dir}/*.S)

add_executable(stub ${stub_sources})
target_link_libraries(stub PRIVATE warnings)
target_include_directories(stub PRIVATE
  ${PROJECT_BINARY_DIR}/layers/base ${PROJECT_BINARY_DIR}/layers/platform)
target_compile_options(stub PRIVATE
  -O2 -fPIE -ffreestanding -fno-builtin -mgeneral-regs-only -fno-strict-aliasing
  -fno-stack-protector -fno-stack-clash-protection -fcf-protection=none
  -fno-asynchronous-unwind-tables -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(stub PRIVATE
  -nostdlib -static -no-pie -Wl,--build-id=none,-e,0 -T ${stub_dir}/stub.ld)
set_target_properties(stub PROPERTIES LINK_DEPENDS ${stub_dir}/stub.ld)

add_custom_command(OUTPUT ${stub_image} DEPENDS stub
  COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:stub> ${stub_image})
target_sources(layer_platform PRIVATE ${stub_image})
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/platform/seccomp/image.S PROPERTIES
  OBJECT_DEPENDS ${stub_image} COMPILE_DEFINITIONS STUB_IMAGE="${stub_image}")
