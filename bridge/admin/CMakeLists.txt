set(CURSES_NEED_NCURSES TRUE)
set(CURSES_NEED_WIDE TRUE)
find_package(Curses REQUIRED)
# CURSES_LIBRARIES would add the form library.
bridge_layer(admin USES run LIBRARIES ${CURSES_NCURSES_LIBRARY} ${CURSES_EXTRA_LIBRARY} ${CMAKE_DL_LIBS})
if(NOT CURSES_EXTRA_LIBRARY)
  target_link_libraries(bridge_admin PRIVATE tinfo)
endif()
target_include_directories(bridge_admin SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
