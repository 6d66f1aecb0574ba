find_path(CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
find_package(pugixml REQUIRED)
bridge_layer(cli USES admin bench ci sandbox serve LIBRARIES pugixml::pugixml EXCLUDE "/main\\.cpp$")
target_include_directories(bridge_cli SYSTEM PRIVATE ${CLI11_INCLUDE})
# CLI11 is slow to compile, so an edit to a command should not compile it again.
set_source_files_properties(command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# NAME_command.cpp defines `Command NAME_command()`; the list of commands follows from the file names.
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_command.cpp)
list(TRANSFORM names REPLACE "\\.cpp$" "()")
foreach(name ${names})
  string(APPEND declarations "Command ${name};\n")
endforeach()
list(JOIN names ", " calls)
configure_file(all_commands.cpp.in all_commands.cpp @ONLY)
target_sources(bridge_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_commands.cpp)

add_executable(slurm-bridge main.cpp)
target_link_libraries(slurm-bridge PRIVATE bridge_cli)
set_target_properties(slurm-bridge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS slurm-bridge)
