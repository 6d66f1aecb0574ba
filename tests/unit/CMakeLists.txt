find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE bridge_cli Catch2::Catch2WithMain rapidcheck)
# Optimising tests takes longer than running them.
target_compile_options(unit-tests PRIVATE -O0)
set_target_properties(unit-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(BRIDGE_PRECOMPILE)
  target_precompile_headers(unit-tests PRIVATE testing.hpp <nlohmann/json.hpp>)
endif()
add_test(NAME unit COMMAND unit-tests)
