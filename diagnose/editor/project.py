"""What has to be read for the findings of one file."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.editor import includes
from diagnose.editor.messages import Target
from diagnose.inputs import compile_database
from diagnose.model.options import Options

_MOST_INCLUDERS = 8


class Settings(NamedTuple):
    options: Options
    builds: Sequence[Path]


SettingsReader = Callable[[Path], Settings]  # for a folder


def root_of(path: Path, workspace: Collection[Path]) -> Path:
    """Return the checkout that holds a file: the widest repository or editor's folder around it, else its own folder.

    A home folder is none, or the tools that the user installed there would be distrusted.
    """
    around = [folder for folder in path.parents if folder in workspace or (folder / ".git").exists()]
    checkouts = [folder for folder in around if not Path.home().is_relative_to(folder)]
    return checkouts[-1] if checkouts else path.parent


def targets_for(path: Path, root: Path, settings: Settings, open_files: Collection[Path]) -> list[Target]:
    options = settings.options._replace(checkout=root)
    if settings.builds:
        return [Target(tuple(settings.builds), root, True, options)]
    sources = _sources_for(path, root, options, open_files)
    return [Target((source,), root, False, options) for source in sources]


def _sources_for(path: Path, root: Path, options: Options, open_files: Collection[Path]) -> list[Path]:
    listed = compile_database.cuda_sources(path, options.compile_commands)
    if path in listed or (not listed and path.suffix == ".cu"):
        return [path]
    project_files = list(includes.source_files(root))
    compiled = listed or {file.resolve() for file in project_files if file.suffix == ".cu"}
    including = includes.includers(path, compiled, project_files)
    if not including and path.suffix == ".cu":  # a new file, which the database does not know yet
        return [path]
    shown = [file for file in including if file in open_files]
    others = [file for file in including if file not in open_files]
    return [*shown, *others[:_MOST_INCLUDERS]]
