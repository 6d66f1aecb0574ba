#pragma once

/// Defines `symbol`, a C string that holds the text file at `path`. The source file that uses this must list
/// `path` in its OBJECT_DEPENDS.
#define BRIDGE_EMBED(symbol, path)                                                                       \
  __asm__(".pushsection .rodata\n.global " #symbol "\n.hidden " #symbol "\n" #symbol ": .incbin \"" path \
          "\"\n.byte 0\n.popsection");                                                                   \
  extern "C" const char symbol[];  // NOLINT(bugprone-macro-parentheses): a declared name takes none
