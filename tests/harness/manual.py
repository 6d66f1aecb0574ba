"""The commands and their options, as the binary's own manual lists them."""

import re


def options_by_command(runner):
    """{command: {option: whether it takes a value}}"""

    def options_in(text):
        return {name: bool(value) for name, value in re.findall(r"^\| `(--[a-z-]+)( [^`]+)?` \|", text, re.M)}

    opening, *sections = re.split(r"^## ", runner.run("manual", "--format=markdown").stdout, flags=re.M)
    common, site = map(options_in, opening.split("site options:"))
    return {
        section.splitlines()[0]: common | (site if "takes the site options" in section else {}) | options_in(section)
        for section in sections
    }
