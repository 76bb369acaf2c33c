"""The places that sandboxed commands may write to."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pi_core.config.places import Places
from pi_core.system.globs import expand_braces
from pi_core.system.paths import within
from pi_core.system.spawn import MATCHES_PATTERNS

SHARED_TEMP = ("/tmp", "/var/tmp", "/dev/shm")  # many programs use these whatever TMPDIR says
# Each program's caches, under the home folder. Its settings and start-up scripts lie beside them, unlisted.
CACHES = {
    "python3": ".cache/pip",
    "uv": ".cache/uv",
    "pre-commit": ".cache/pre-commit",
    "npm": ".npm",
    "pnpm": ".local/share/pnpm/store .local/state/pnpm .cache/pnpm",
    "yarn": ".yarn/berry",
    "bun": ".bun/install/cache",
    "cargo": ".cargo/{registry,git}",
    "go": "go/pkg .cache/go-build .config/go/telemetry",
    "conda": ".conda/pkgs",  # not the one in its own folder, which shares files with installed programs
    "mamba": ".mamba/{pkgs,proc}",
    "micromamba": ".mamba/{pkgs,proc}",
    "mvn": ".m2/{repository,wrapper}",
    "gradle": ".gradle/{caches,wrapper,daemon,native,workers,notifications,jdks,.tmp}",
    "chromium": ".config/chromium-headless",
    "google-chrome": ".config/google-chrome-headless",
}
LOCK_FILES = {
    **dict.fromkeys(("conda", "mamba", "micromamba"), ".conda/environments.txt"),
    "cargo": ".cargo/{.package-cache,.package-cache-mutate,.global-cache}",
    "uvx": ".local/share/uv/tools/{.lock,.gitignore}",  # the installed tools beside them stay closed
}
OTHER_CACHES = """
    Library/pnpm/store .local/share/virtualenv .local/share/virtualenvs
    .local/share/hatch .local/share/kotlin .local/share/NuGet .nuget/packages .ivy2/cache .ccache .node-gyp
    .bundle/cache .composer/cache .pub-cache/hosted .hex/packages .cabal/packages .kotlin .konan
"""
# In the user's cache folder, beside those of browsers and mail programs.
TOOL_CACHES = """
    pip pip-tools pipx pipenv uv pypoetry pdm hatch virtualenv pre-commit prek black pylint ruff jedi
    pyright-python matplotlib fontconfig conda rattler node node-gyp pnpm yarn Yarn deno typescript prisma
    Cypress puppeteer ms-playwright electron next-swc turbo go go-build gopls golangci-lint staticcheck ccache
    sccache Mozilla.sccache clang bazel bazelisk zig coursier Coursier JNA composer gem rubocop_cache mise
    org.swift.swiftpm com.apple.python mamba CocoaPods mesa_shader_cache nvidia torch_extensions
    chromium-headless google-chrome-headless
"""
MOVABLE_HOMES = {
    ".cache": "XDG_CACHE_HOME",
    ".cargo": "CARGO_HOME",
    ".gradle": "GRADLE_USER_HOME",
    "go": "GOPATH",
}
CACHE_VARIABLES = """
    PIP_CACHE_DIR UV_CACHE_DIR npm_config_cache NPM_CONFIG_CACHE YARN_CACHE_FOLDER GOCACHE
    GOMODCACHE CARGO_TARGET_DIR PRE_COMMIT_HOME CCACHE_DIR SCCACHE_DIR POETRY_CACHE_DIR
"""


def temp_folder() -> str:
    return os.path.realpath(os.environ.get("TMPDIR") or "/tmp")


def shared_temp_folders(places: Places) -> list[str]:
    return [path for path in map(os.path.realpath, SHARED_TEMP) if not places.holds_private(path)]


def cache_folders(places: Places) -> list[str]:
    moved = filter(os.path.isabs, (os.environ.get(name, "") for name in CACHE_VARIABLES.split()))
    listed = (*CACHES.values(), *LOCK_FILES.values(), *OTHER_CACHES.split())
    folders = [*(path for names in listed for path in _locate(names, places)), *moved]
    homes = list(filter(os.path.isdir, (cache_home(places), f"{places.home}/Library/Caches")))
    folders += [f"{home}/{name}" for home in homes for name in (*TOOL_CACHES.split(), *made_caches(places))]
    # Resolving each would take milliseconds. macOS can grant a folder before it is there.
    folders = [os.path.realpath(path) if os.path.exists(path) else path for path in folders]
    present = (path for path in folders if MATCHES_PATTERNS or os.path.exists(path))
    return [folder for folder in present if not within(places.home, folder)]


def cache_home(places: Places) -> str:
    return os.path.realpath(_locate(".cache", places)[0])


def made_caches_record(places: Places) -> str:
    """It holds an empty file for each folder that a command has made in the user's cache folder."""
    return f"{cache_home(places)}/pi/made"


def made_caches(places: Places) -> list[str]:
    try:
        return os.listdir(made_caches_record(places))
    except OSError:
        return []


def writable_places(places: Places) -> list[str]:
    """All that commands may write to unasked."""
    temp = [temp_folder(), *shared_temp_folders(places)]
    return [*places.folders(), *places.git_folders, *temp, *cache_folders(places)]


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
    if " " in names:
        return [path for name in names.split() for path in _locate(name, places)]
    top, slash, rest = names.partition("/")
    moved = os.environ.get(MOVABLE_HOMES.get(top, ""), "").partition(os.pathsep)[0]
    folder = moved if os.path.isabs(moved) and not within(places.home, moved) else f"{places.home}/{top}"
    return [folder + slash + name for name in expand_braces(rest)]
