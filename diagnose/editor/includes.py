"""The CUDA files of a project that include a header, found from the text alone.

A name counts if the header's path ends in it, whatever the include folders and `#if`s are. So a file too many may be
compiled, which costs only time.
"""

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from diagnose.model.lazy import LazyModule
from diagnose.source.files import SOURCE_SUFFIXES

if TYPE_CHECKING:
    import networkx as nx
else:
    nx = LazyModule("networkx")

_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_MOST_FOLDERS = 20_000  # so that a file opened in a home folder does not start an endless search


def includers(header: Path, sources: Collection[Path], project_files: Collection[Path]) -> list[Path]:
    """Return the sources that reach `header` through any chain of includes, those with the shortest chain first."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in project_files:
        by_name[path.name].append(path)
    graph: nx.DiGraph[Path] = nx.DiGraph()
    graph.add_node(header)
    pending = sorted(sources)
    seen = set(sources)
    for including in pending:  # so only files that CUDA code reaches are read
        for written in _includes(including):
            for included in (path.resolve() for path in by_name[written.name] if _can_mean(written, path)):
                graph.add_edge(included, including)
                if included not in seen:
                    seen.add(included)
                    pending.append(included)
    return [path for _, path in nx.bfs_edges(graph, header) if path in sources]


def _can_mean(written: PurePosixPath, path: Path) -> bool:
    tail = tuple(part for part in PurePosixPath(os.path.normpath(written)).parts if part != "..")
    return path.parts[-len(tail) :] == tail


def source_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in itertools.islice(os.walk(root), _MOST_FOLDERS):
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "site-packages"]
        yield from (Path(folder, name) for name in names if os.path.splitext(name)[1] in SOURCE_SUFFIXES)


def _includes(path: Path) -> list[PurePosixPath]:
    try:
        return _includes_as_of(path, path.stat().st_mtime_ns) if path.is_file() else []
    except OSError:
        return []


@functools.lru_cache(maxsize=100_000)
def _includes_as_of(path: Path, _modified: int) -> list[PurePosixPath]:
    return [PurePosixPath(os.fsdecode(name)) for name in _INCLUDE.findall(path.read_bytes())]
