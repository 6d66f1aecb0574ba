"""Checks that includes point down: a layer may include the layers after USES in its CMakeLists.txt, and theirs.

Run it in the project's root. It prints each fault, and exits 1 if there is one.
"""

import graphlib
import os
import re
import sys
from pathlib import Path

from includes import includes_of, project_files


def read_layers():
    """Each layer's name by its folder, and the layers that each names after USES."""
    names, uses = {}, {}
    for path in project_files("*CMakeLists.txt"):
        for name, arguments in re.findall(r"^bridge_layer\((\w+)([^)]*)\)", path.read_text(), re.M):
            used = re.search(r"\bUSES((?:\s+[a-z]\w*)*)", arguments)
            names[path.parent] = name
            uses[name] = set(used[1].split()) if used else set()
    return names, uses


def layers_below(uses):
    below = {}
    for name in graphlib.TopologicalSorter(uses).static_order():
        used = uses.get(name, set())
        below[name] = used.union(*(below[each] for each in used))
    return below


def faults():
    names, uses = read_layers()
    try:
        below = layers_below(uses)
    except graphlib.CycleError as error:
        yield f"the layers use each other in a circle: {' -> '.join(error.args[1])}; move what they share down"
        return

    def layer_of(path):
        return next((names[folder] for folder in path.parents if folder in names), None)

    for path in project_files("*.cpp", "*.hpp", "*.cpp.in", ":!tests"):
        layer = layer_of(path)
        if layer is None:
            yield f"{path}: it is in no layer; move it into a folder whose CMakeLists.txt calls bridge_layer"
            continue
        for number, name in includes_of(path):
            # The compiler looks beside the file first, and then in the project's root.
            candidates = (Path(os.path.normpath(folder / name[1:-1])) for folder in (path.parent, Path()))
            header = next((each for each in candidates if each.is_file()), None)
            if header is not None and layer_of(header) not in {layer, *below[layer]}:
                yield (
                    f"{path}:{number}: the layer {layer} may not include {header}; "
                    "move the code to a lower layer, or add that layer to USES"
                )


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
