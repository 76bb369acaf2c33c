"""The folders outside the project that sandboxed commands may write to."""

import os

from pi_core.config.places import Places
from pi_core.system.paths import within

SHARED_TEMP = ("/tmp", "/var/tmp", "/dev/shm")  # many programs use these whatever TMPDIR says
# Package managers' caches under the home folder, each with the program that needs it to exist.
CACHES = {
    ".cache": "sh",
    ".npm": "npm",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".local/share/pnpm/store": "pnpm",
    ".bun/install/cache": "bun",
    ".yarn/berry": "yarn",
}
OTHER_CACHES = ".cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache Library/Caches"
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
    folders = (os.path.join(places.home, name) for name in (*CACHES, *OTHER_CACHES.split(), *moved))
    return [folder for folder in map(os.path.realpath, folders) if not within(places.home, folder)]
