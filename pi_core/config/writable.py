"""The folders outside the project that sandboxed commands may write to."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pi_core.config.places import Places
from pi_core.system.globs import expand_braces
from pi_core.system.paths import within

SHARED_TEMP = ("/tmp", "/var/tmp", "/dev/shm")  # many programs use these whatever TMPDIR says
# Each program's caches, under the home folder. Its settings and start-up scripts lie beside them, unlisted.
CACHES = {
    "sh": ".cache",
    "npm": ".npm",
    "pnpm": ".local/share/pnpm/store",
    "yarn": ".yarn/berry",
    "bun": ".bun/install/cache",
    "cargo": ".cargo/{registry,git}",
    "go": "go/pkg",
    "mvn": ".m2/{repository,wrapper}",
    "gradle": ".gradle/{caches,wrapper,daemon,native,workers,notifications,jdks,.tmp}",
    "chromium": ".config/chromium-headless",
    "google-chrome": ".config/google-chrome-headless",
}
LOCK_FILES = {
    "cargo": ".cargo/{.package-cache,.package-cache-mutate,.global-cache}",
    "uvx": ".local/share/uv/tools/{.lock,.gitignore}",  # the installed tools beside them stay closed
}
OTHER_CACHES = "Library/{Caches,pnpm/store}"
MOVABLE_HOMES = {".cargo": "CARGO_HOME", ".gradle": "GRADLE_USER_HOME", "go": "GOPATH"}
CACHE_VARIABLES = """
    XDG_CACHE_HOME PIP_CACHE_DIR UV_CACHE_DIR npm_config_cache NPM_CONFIG_CACHE YARN_CACHE_FOLDER GOCACHE
    GOMODCACHE CARGO_TARGET_DIR
"""


def temp_folder() -> str:
    return os.path.realpath(os.environ.get("TMPDIR") or "/tmp")


def shared_temp_folders(places: Places) -> list[str]:
    return [path for path in map(os.path.realpath, SHARED_TEMP) if not places.holds_private(path)]


def cache_folders(places: Places) -> list[str]:
    moved = filter(os.path.isabs, (os.environ.get(name, "") for name in CACHE_VARIABLES.split()))
    listed = (*CACHES.values(), *LOCK_FILES.values(), OTHER_CACHES)
    folders = [*(path for names in listed for path in _locate(names, places)), *moved]
    return [folder for folder in map(os.path.realpath, folders) if not within(places.home, folder)]


def create_caches(places: Places) -> None:
    """Those of the programs that are here, since a command could not create them from inside."""
    for table, create in ((CACHES, Path.mkdir), (LOCK_FILES, Path.touch)):
        for program, names in table.items():
            missing = [Path(path) for path in _locate(names, places) if not os.path.lexists(path)]
            # A project may bring a wrapper, such as `gradlew`, that fetches the program.
            if missing and (os.path.exists(f"{places.root}/{program}w") or shutil.which(program)):
                for path in missing:
                    with suppress(OSError):
                        path.parent.mkdir(parents=True, exist_ok=True)
                        create(path)


def _locate(names: str, places: Places) -> list[str]:
    top, slash, rest = names.partition("/")
    moved = os.environ.get(MOVABLE_HOMES.get(top, ""), "").partition(os.pathsep)[0]
    folder = moved if os.path.isabs(moved) else f"{places.home}/{top}"
    return [folder + slash + name for name in expand_braces(rest)]
