"""Reads YAML strictly, with errors that name their source."""

from itertools import chain
from typing import Any, NamedTuple

import yaml

from clearway_models.errors import ClearwayError

MAX_DEPTH = 32
MAX_LENGTH = 1_000_000  # Of a document, and of what its aliases spell out.


class Extent(NamedTuple):
    length: int
    depth: int


class BoundedLoader(yaml.BaseLoader):
    """Measures each node as it is read, since a few aliases can stand for billions of values."""

    def __init__(self, text: bytes | str) -> None:
        super().__init__(text)
        self.extents: dict[yaml.Node | None, Extent] = {}
        self.level = 0

    def _measure(self, node: yaml.Node) -> Extent:
        if isinstance(node, yaml.ScalarNode):
            return Extent(1 + len(node.value), 0)
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        parts = [self.extents[each] for each in (chain(*pairs) if pairs else node.value)]
        # A dotted key stands for nested ones.
        dots = max((key.value.count(".") for key, _ in pairs), default=0)
        deepest = max((part.depth for part in parts), default=0)
        return Extent(1 + sum(part.length for part in parts), 1 + dots + deepest)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()

        def require(holds: bool, problem: str) -> None:
            if not holds:
                raise yaml.MarkedYAMLError(None, None, problem, event.start_mark)

        too_deep = f"nested more than {MAX_DEPTH} deep"
        require(self.level <= MAX_DEPTH, too_deep)
        self.level += 1
        node: Any = super().compose_node(parent, index)
        self.level -= 1
        if isinstance(event, yaml.AliasEvent):
            require(node in self.extents, f"the alias *{event.anchor} is inside what it stands for")
        else:
            length, depth = self.extents[node] = self._measure(node)
            require(depth <= MAX_DEPTH, too_deep)
            require(length <= MAX_LENGTH, f"its aliases spell out over {MAX_LENGTH:,} characters")
        return node


class StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: bytes | str, source: str, *, typed: bool = True) -> Any:
    """Unless `typed`, every value stays text, even `no`."""
    if len(text) > MAX_LENGTH:
        raise ClearwayError(f"{source}: a YAML file is at most {MAX_LENGTH:,} bytes")
    try:
        if not typed:
            return yaml.load(text, BoundedLoader)
        yaml.compose(text, BoundedLoader)
        return yaml.load(text, StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ClearwayError(f"{source}{line}: {error.problem}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise ClearwayError(f"{source}: not valid YAML in UTF-8 or UTF-16 ({error})") from error
