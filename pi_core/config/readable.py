"""What stays open in a closed home: toolchains, and the settings that they need."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from pi_core.config.git import beside, read_small, setting_values, user_config_files
from pi_core.config.places import Places
from pi_core.system.globs import expand_braces
from pi_core.system.path_table import parents
from pi_core.system.paths import within, within_any

# Under the home folder. Others are found through PATH.
TOOLCHAINS = """
    .pyenv .virtualenvs .conda .mamba .pixi .rye miniconda {miniconda,anaconda,miniforge}3 mambaforge
    micromamba
    .nvm .fnm .volta .nodenv .bun .deno .yarn .node_modules .rustup .cargo go/{bin,pkg} sdk .goenv .gvm
    .sdkman .jenv .jdks .m2 .gradle .ivy2 .sbt .asdf .rbenv .rvm .gem .dotnet .ghcup .opam .elan .julia
    .pub-cache .mix
    .linuxbrew .nix-profile Android/Sdk .terminfo .fonts .agents/skills .local/{bin,lib,include,pipx}
    .local/share/{uv,pipx,pypoetry,pdm,pnpm,fnm,mise,gem,mamba,fonts,coursier,swiftly} .config/nvm
    Library/{Python,pnpm,Java,Android,Developer,Fonts}
"""
# These name registries, proxies and certificates. Without them a program dies, or uses the wrong registry.
DOWNLOAD_SETTINGS = """
    .npmrc .yarnrc .yarnrc.yml .condarc .pip/pip.conf .config/pip/pip.conf .cargo/config.toml
"""
SETTINGS = """
    .gitconfig .gitignore .gitignore_global .gitattributes .pydistutils.cfg .mambarc .bunfig.toml .gemrc
    .bundle/config .mavenrc .nuget/NuGet .bazelrc
    .config/{git,pip,uv,pypoetry/config.toml,pdm,conda,pnpm,yarn}
    .config/{go,mise,ruff,black,mypy,flake8,fontconfig,matplotlib,ccache,NuGet}
    Library/Application_Support/{pip,go,pypoetry/config.toml} Library/Preferences/pnpm
"""
# Programs look for these in each folder above the project, and fail on one that they cannot read.
INHERITED = r"""(?x)
    \.(editorconfig|gitignore|ignore|rgignore|tool-versions|mise\.toml|[a-z]+-version|flake8|clang-[a-z]+)
    | \.(npm|nvm|yarn|prettier|eslint|babel|browserslist|postcss|stylelint|pylint)(rc|ignore)(\.\w+)?
    | \.?(pyproject|ruff|uv|mise|rustfmt|clippy|Cargo|rust-toolchain)\.toml | rust-toolchain
    | \.cargo | \.mvn | node_modules
    | (pytest|tox|mypy)\.ini | setup\.cfg | go\.(mod|work) | pom\.xml | settings\.gradle(\.kts)?
    | (package|tsconfig|jsconfig|global)\.json | pnpm-workspace\.yaml | Directory\.\w+\.(props|targets)
    | (eslint|prettier|postcss|babel)\.config\.\w+ | (AGENTS|CLAUDE)\.md
"""
PATH_VARIABLES = r"""(?x)
    (JAVA|JDK|GRADLE|GRADLE_USER|MAVEN|M2|CARGO|RUSTUP|PNPM|VOLTA|CUDA|ANDROID|ANDROID_NDK|GEM|PIPX)_HOME
    | WORKON_HOME | (PYENV|RBENV|DOTNET|FLUTTER|VCPKG|ANDROID_SDK)_ROOT
    | (NVM|SDKMAN|ASDF_DATA|UV_PYTHON_INSTALL|SSL_CERT)_DIR
    | (CONDA|MAMBA_ROOT|HOMEBREW)_PREFIX | GOROOT | GOENV | VIRTUAL_ENV | PLAYWRIGHT_BROWSERS_PATH | BASH_ENV
    | (PYTHON|NODE_|GEM_|CLASS|LD_LIBRARY_|LIBRARY_|C|PKG_CONFIG_|CMAKE_PREFIX_|RIPGREP_CONFIG_)PATH
    | \w*(SSL_CERT_FILE|CA_BUNDLE|CA_CERTS|CAINFO) | PIP_(CERT|CONFIG_FILE|FIND_LINKS|CONSTRAINT)
    | UV_CONFIG_FILE | CONDARC | (?i:npm_config_userconfig)
"""
PATH_SETTINGS = "excludesfile|attributesfile|templatedir|template|hookspath|sslcainfo|cainfo|cafile|cert"
PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
LIBRARY_FOLDERS = ("lib", "libexec", "pkg", "packages")
SHARED_FOLDERS = (".local", ".config", ".cache")


def readable_paths(places: Places, writable: list[str]) -> set[str]:
    """Those that are there, with links resolved. No link that a command could have made is followed."""
    home = places.home
    names = [name for each in (*TOOLCHAINS.split(), *SETTINGS.split()) for name in expand_braces(each)]
    paths = [_in_home(name, home) for name in names]
    for name, value in os.environ.items():
        if home in value and re.fullmatch(PATH_VARIABLES, name):
            paths += value.split(os.pathsep)
    for file in (*user_config_files(), *(_in_home(name, home) for name in DOWNLOAD_SETTINGS.split())):
        paths += [file, *(beside(file, name) for name in setting_values(read_small(file), PATH_SETTINGS))]
    for folder in parents(places.root):
        if within(folder, home):
            with suppress(OSError):
                paths += [f"{folder}/{name}" for name in os.listdir(folder) if re.fullmatch(INHERITED, name)]
    paths += [sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(__file__))]  # pi's own helpers
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if not within_any(folder, writable):
            paths += _programs_in(os.path.realpath(folder), home)
    present = (path for path in paths if os.path.isabs(path) and os.path.exists(path))
    real = {os.path.realpath(path) for path in present if not within_any(path, writable)}
    too_wide = {f"{home}/{name}" for name in SHARED_FOLDERS}
    return {path for path in real - too_wide if within(path, home) and not within(places.root, path)} - {home}


def _in_home(name: str, home: str) -> str:
    top, _, rest = name.replace("Application_", "Application ").partition("/")
    moved = os.environ.get("XDG_CONFIG_HOME") if top == ".config" else None
    return os.path.join(moved or f"{home}/{top}", rest).rstrip("/")


def _programs_in(folder: str, home: str) -> Iterator[str]:
    """A folder of PATH, with what its programs need, those that are links too."""
    if within(folder, home):
        yield from _installation(folder, home)
        with suppress(OSError), os.scandir(folder) as listing:
            targets = {os.path.realpath(item) for item in listing if item.is_symlink()}
            yield from targets
            for place in set(map(os.path.dirname, targets)) - {folder}:
                if os.path.basename(place) in PROGRAM_FOLDERS or place.startswith(f"{home}/.local/share/"):
                    yield from _installation(place, home)


def _installation(folder: str, home: str) -> Iterator[str]:
    yield folder
    above, name = os.path.split(folder)
    if name not in PROGRAM_FOLDERS or above == home or os.path.basename(above) in SHARED_FOLDERS:
        return
    with suppress(OSError), os.scandir(above) as listing:
        folders = [item for item in listing if item.is_dir(follow_symlinks=False)]
        if os.path.lexists(f"{above}/.git"):  # somebody's work, or their dotfiles
            yield from (item.path for item in folders if item.name in LIBRARY_FOLDERS)
        elif os.path.dirname(above) == home and above.startswith(f"{home}/."):
            yield from (item.path for item in folders)  # the files beside them may hold its login
        elif any(item.name in LIBRARY_FOLDERS for item in folders):
            yield above
