"""A tree of links to the user's files, in which the edited ones are copies. A trial is compiled there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from diagnose.cache import keys
from diagnose.toolchain.build import Build, Mirror

_PATH_FLAG = re.compile(r"(-I|--?(?:isystem|include|include-path|system-include|pre-include)=|)(/.*)")


def mirrored(build: Build, routes: Iterable[Path], edited: dict[Path, bytes], mirror: Path) -> Build:
    """Return the build moved into `mirror`. `routes` are the paths by which it reads the user's files."""

    def moved(path: Path) -> Path:
        return mirror / path.relative_to("/")

    # Each folder on a route must be real, or a link or a `..` would lead back to the files as they are.
    includes = [Path(build.directory, flag[2:]) for flag in build.flags if flag.startswith("-I")]
    steps = [step for route in (*routes, *edited, build.source) for step in (route.resolve().parent, *route.parents)]
    starts = {folder.resolve() for folder in (*steps, *includes, build.directory) if folder.is_dir()}
    real = {folder for start in starts for folder in (start, *start.parents)}
    for folder in sorted(real):
        moved(folder).mkdir(exist_ok=True)
        for entry in folder.iterdir() if os.access(folder, os.R_OK) else ():
            if entry not in real and entry not in edited:
                target = Path(os.path.realpath(entry)) if entry.is_symlink() else entry
                (moved(folder) / entry.name).symlink_to(moved(target) if target in real or target in edited else entry)
    for path, content in edited.items():
        with moved(path).open("xb") as copy:  # which fails rather than write through a link
            copy.write(content)

    def flag_in_mirror(flag: str) -> str:
        match = _PATH_FLAG.fullmatch(flag)
        return f"{match[1]}{moved(Path(match[2]).resolve())}" if match and os.path.exists(match[2]) else flag

    source = moved(build.source.parent.resolve()) / build.source.name
    flags = tuple(map(flag_in_mirror, build.flags))
    made = Mirror(os.fsencode(mirror.name), keys.of(sorted(edited.items())))
    return build._replace(source=source, directory=moved(build.directory.resolve()), flags=flags, mirror=made)
