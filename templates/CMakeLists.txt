bridge_layer(templates USES support)

find_path(MUSTACHE_INCLUDE mustache.hpp PATH_SUFFIXES kainjow REQUIRED)
target_include_directories(bridge_templates SYSTEM PRIVATE ${MUSTACHE_INCLUDE})

# Each assignment in shared/protocol.sh becomes a constant, so that both sides have one definition.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shared/protocol.sh)
file(STRINGS shared/protocol.sh constants REGEX "^SB_")
list(TRANSFORM constants REPLACE "'" "\"")
list(TRANSFORM constants REPLACE "^SB_([a-z_]+)=(.*)$" "inline constexpr auto \\1{\\2}")
list(JOIN constants ";\n" constants)
configure_file(protocol.hpp.in include/templates/protocol.hpp @ONLY)
target_include_directories(bridge_templates PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/include)

# Every file in a subfolder is embedded by the assembler, which is far quicker than a C++ array.
file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(FILTER names INCLUDE REGEX "/")
set(index 0)
foreach(name ${names})
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  list(APPEND paths ${path})
  string(APPEND definitions "BRIDGE_EMBED(template_${index}, \"${path}\")\n")
  string(APPEND rows "  {\"${name}\", template_${index}},\n")
  math(EXPR index "${index} + 1")
endforeach()
configure_file(embedded_files.cpp.in embedded_files.cpp @ONLY)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
target_sources(bridge_templates PRIVATE ${generated})
set_source_files_properties(${generated} PROPERTIES OBJECT_DEPENDS "${paths}" SKIP_UNITY_BUILD_INCLUSION ON)
