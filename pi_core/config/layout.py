"""Where the model may read and write unasked. File tools and the sandbox both follow this."""

from functools import cached_property

from pi_core.config.places import Places
from pi_core.config.readable import readable_paths
from pi_core.config.writable import cache_folders, shared_temp_folders, temp_folder
from pi_core.system.path_table import PathTable, Right
from pi_core.system.paths import within


class Layout:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.shown: list[str] = []  # readable wherever they lie: the loaded skills, and the shell's own files
        self._tables: dict[bool, PathTable] = {}
        self._folders: list[str] = []

    def refresh(self) -> None:
        """Look at the machine again, since toolchains and caches come and go."""
        self._tables = {}
        self.places.forget_hook_places()
        for name in ("_shared", "_readable"):
            self.__dict__.pop(name, None)

    def table(self, writes: bool) -> PathTable:
        folders = self.places.folders()
        if folders != self._folders:
            self._folders, self._tables = folders, {}
        if (table := self._tables.get(writes)) is None:
            table = self._tables[writes] = self._build(folders, Right.WRITE if writes else Right.READ)
        return table

    def is_closed(self, path: str) -> bool:
        places = self.places
        if within(path, places.root) or not within(path, places.home):
            return False
        return not self.table(writes=False).right(path)

    @cached_property
    def _shared(self) -> list[str]:
        return [temp_folder(), *shared_temp_folders(self.places), *cache_folders(self.places)]

    @cached_property
    def _readable(self) -> set[str]:
        places = self.places
        writable = [path for path in (places.root, *self._shared) if not within(places.home, path)]
        return readable_paths(places, writable) | set(places.local_remotes)

    def _build(self, folders: list[str], own: Right) -> PathTable:
        places = self.places
        working = [*folders, *places.git_folders, *self._shared]
        inside = tuple(f"{path}/" for path in (*working, *places.private) if not within(places.home, path))
        entries = {} if places.home == "/" else {places.home: Right.NONE}
        entries |= {path: Right.READ for path in self._readable if not f"{path}/".startswith(inside)}
        entries |= dict.fromkeys(working, own) | dict.fromkeys(places.private, Right.NONE)
        shown = (*places.shareable, *self.shown)
        return PathTable(entries).opening(
            {path: Right.READ for path in shown if not places.holds_private(path)}
        )
