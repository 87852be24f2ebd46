add_subdirectory(behaviour)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(hosts)
add_subdirectory(${PROJECT_SOURCE_DIR}/bench ${PROJECT_BINARY_DIR}/bench)

# Building the program must not need the test framework.
find_library(CRITERION_LIBRARY criterion)
if(CRITERION_LIBRARY)
  add_subdirectory(unit)
else()
  message(STATUS "Criterion is missing, so there are no unit tests")
endif()
