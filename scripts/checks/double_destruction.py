"""Finds braced initializers that GCC 12 and 13 compile wrongly.

Where a nested struct is left out or written as bare {...}, and a later member's initializer throws, they may
destroy that struct twice.

Usage: double_destruction.py BUILD_FOLDER   It prints each such initializer, and exits 1 if there is one.
"""

import re
import sys
import tempfile

from compilations import flags_by_source, run_all

# A matcher cannot say "a later member", so the query lists the positions, up to this one.
MOST_MEMBERS = 64


def query():
    """Commands for clang-query."""
    matchers = {
        "structInBraces": "initListExpr(hasType(hasUnqualifiedDesugaredType(recordType())))",
        # A struct of plain numbers has nothing to destroy.
        "holdsObjects": "expr(hasDescendant(expr(anyOf(cxxConstructExpr(), cxxBindTemporaryExpr()))))",
        "bareStruct": "ignoringImplicit(initListExpr(structInBraces, holdsObjects))",
        # Stands for a default member initializer, which has no matcher of its own.
        "byDefault": "expr(unless(anyOf(castExpr(), callExpr(), cxxConstructExpr(), cxxBindTemporaryExpr())))",
        "nested": "expr(anyOf(bareStruct, allOf(byDefault, has(expr(bareStruct)))))",
        # A lack of memory is left aside, so copies and the standard library's constructors count as safe.
        "safeConstructor": "cxxConstructorDecl(anyOf(isNoThrow(), isDefaulted(), isExpansionInSystemHeader()))",
        "call": "callExpr(unless(callee(functionDecl(isNoThrow()))))",
        "throws": "expr(anyOf(call, cxxThrowExpr(), cxxConstructExpr(unless(hasDeclaration(safeConstructor)))))",
        "mayThrow": "expr(anyOf(throws, hasDescendant(throws)))",
    }
    commands = ["set output diag", *(f"let {name} {matcher}" for name, matcher in matchers.items())]
    later = "unless(anything())"
    cases = []
    for position in reversed(range(MOST_MEMBERS)):
        commands.append(f"let throwsAfter{position} initListExpr(anyOf(hasInit({position + 1}, mayThrow), {later}))")
        later = f"throwsAfter{position}"
        cases.append(f"allOf(hasInit({position}, nested), {later})")
    commands.append(
        f"match initListExpr(unless(isExpansionInSystemHeader()), structInBraces, anyOf({', '.join(cases)}))"
    )
    return "\n".join(commands) + "\n"


def faults(build_folder):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(query())
        file.flush()
        sources = flags_by_source(build_folder).items()
        finished = run_all([["clang-query-19", "-f", file.name, path, "--", "-w", *flags] for path, flags in sources])
    for process in finished:
        # clang-query exits 0 on a file that does not compile.
        if process.returncode != 0 or re.search(r"^\S+ (fatal )?error: ", process.stdout, re.M):
            yield f"clang-query failed:\n{process.stdout}"
        for place in re.findall(r'^(.*): note: "root" binds here', process.stdout, re.M):
            yield (
                f"{place}: something that can throw follows a nested struct that is left out or written as bare "
                "{...}, which GCC 12 and 13 may then destroy twice; name its type, or set the later member afterwards"
            )


if __name__ == "__main__":
    sys.exit("\n".join(sorted(set(faults(sys.argv[1])))) or 0)
