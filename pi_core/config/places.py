"""The places that matter to safety: the project, its git folders, and where secrets are kept."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pi_core.config.git import (
    beside,
    git_folder,
    host_and_path,
    is_git_folder,
    may_belong_to,
    read_small,
    remote_urls,
    setting_values,
    user_config_files,
    with_included,
    worktrees,
)
from pi_core.config.paths import config_dir, data_dir, project_root
from pi_core.system.path_table import parents
from pi_core.system.paths import within, within_any

# Under the home folder; histories and browsers hold passwords too.
# These stay closed when a folder above them is opened.
CREDENTIAL_STORES = """
    .ssh .gnupg .aws .azure .kube .oci .config/gcloud .config/gh .config/doctl .docker/config.json
    .netrc .git-credentials .config/git/credentials .pypirc .cargo/credentials .cargo/credentials.toml
    .terraform.d/credentials.tfrc.json .vault-token .password-store .local/share/keyrings Library/Keychains
    .pi/agent/auth.json .pi/agent/models.json .codex/auth.json .claude/.credentials.json
    .bash_history .zsh_history .zhistory .sh_history .history .local/share/fish/fish_history
    .gem/credentials .local/share/gem/credentials .m2/settings-security.xml .config/op
    .cache/huggingface/token .cache/huggingface/stored_tokens
    .local/share/atuin .python_history .node_repl_history .psql_history .mysql_history .rediscli_history
    .mozilla .thunderbird .config/google-chrome .config/chromium .config/microsoft-edge .config/BraveSoftware
    Library/Cookies Library/Mail Library/Messages Library/Safari
"""
# Of pi's own files. Upstream keeps programs such as ripgrep in `bin`.
SHAREABLE = ("skills", "prompts", "rules", "agents", "extensions", "themes", "git", "npm", "bin", "AGENTS.md")
SECRET_NAMES = frozenset({".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "credentials.json"})
HOOK_NAMES = frozenset(
    [
        "pre-commit",
        "prepare-commit-msg",
        "commit-msg",
        "post-commit",
        "pre-merge-commit",
        "post-merge",
        "pre-rebase",
        "post-rewrite",
        "post-checkout",
        "pre-push",
        "pre-auto-gc",
        "post-index-change",
        "reference-transaction",
        "applypatch-msg",
        "pre-applypatch",
        "post-applypatch",
    ]
)
KEY_PREFIXES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
KEY_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk")
MAX_BUNDLE_BYTES = 4 << 20
EXAMPLE_WORDS = frozenset({"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"})


def is_example(name: str) -> bool:
    return not EXAMPLE_WORDS.isdisjoint(name.lower().split("."))


def is_env_file(name: str) -> bool:
    name = name.lower()
    return (name.endswith(".env") or name.startswith((".env.", ".dev.vars"))) and not is_example(name)


def has_secret_name(name: str) -> bool:
    name = name.lower()
    return (
        is_env_file(name)
        or name in SECRET_NAMES
        or name.endswith(KEY_SUFFIXES)
        or (name.startswith(KEY_PREFIXES) and "." not in name)
    )


def holds_only_certificates(path: str) -> bool:
    """As a bundle of authorities does. Its name alone would pass for a key's."""
    if not (path.lower().endswith(".pem") and os.path.isfile(path)):
        return False
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BUNDLE_BYTES)
    except OSError:
        return False
    kinds = set(re.findall(rb"-----BEGIN ([A-Z0-9 ]+)-----", content))
    return len(content) < MAX_BUNDLE_BYTES and bool(kinds) and kinds <= {b"CERTIFICATE", b"PUBLIC KEY"}


class Places:
    """Each is looked up on first use. Paths are absolute strings with links resolved."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self.added: list[str] = []  # folders that the user has made part of the project
        self.code: list[str] = []  # extensions that pi loads unasked, which are guarded as git's hooks are

    @cached_property
    def cwd(self) -> str:
        return os.path.realpath(self._cwd)

    @cached_property
    def root(self) -> str:
        return str(project_root(Path(self.cwd)))

    @cached_property
    def home(self) -> str:
        return os.path.realpath(Path.home())

    @cached_property
    def holds_home(self) -> bool:
        """Whether the project is so much of the disk that being inside it means nothing."""
        return within(self.home, self.root)

    @cached_property
    def own(self) -> list[str]:
        """pi's config and data folders."""
        return sorted({os.path.realpath(config_dir()), os.path.realpath(data_dir())})

    @cached_property
    def shareable(self) -> list[str]:
        folder = os.path.realpath(config_dir())
        return [f"{folder}/{name}" for name in SHAREABLE]

    @cached_property
    def private(self) -> list[str]:
        """Credential stores and pi's own folders."""
        stores = [f"{self.home}/{name}" for name in CREDENTIAL_STORES.split()]
        # pi's own files may be links to somewhere else.
        stores += [f"{config_dir()}/{name}.json" for name in ("auth", "models", "mcp", "settings")]
        return [*self.own, *(os.path.realpath(path) if os.path.exists(path) else path for path in stores)]

    @cached_property
    def _private_prefixes(self) -> tuple[str, ...]:
        return tuple(f"{path}/" for path in self.private)

    @cached_property
    def git_folders(self) -> list[str]:
        """The project's git folder, then the one that it shares with other worktrees."""
        link = Path(self.root, ".git")
        try:
            folder = git_folder(link.parent)
            if not link.is_file():
                return [str(folder)]
            # Commands can rewrite `.git`, so it counts only if the other end agrees.
            if folder.parent.name == "worktrees":
                back = (folder / os.fsdecode((folder / "gitdir").read_bytes()).strip()).resolve()
                return [str(folder), str(folder.parent.parent)] if back == link else []
            is_submodule = any(folder.is_relative_to(above / ".git/modules") for above in link.parents)
            return [str(folder)] if is_submodule or may_belong_to(folder, link.parent) else []
        except (OSError, ValueError):
            return []

    def folders(self) -> list[str]:
        """All that counts as the project: its root, its repository's other work trees, and added folders."""
        others = worktrees(self.git_folders[-1]) if self.git_folders else []
        others = [folder for folder in others if not self.holds_private(folder)]
        return list(dict.fromkeys([self.root, *others, *self.added]))

    def in_project(self, path: str) -> bool:
        return within(path, self.root) or within_any(path, self.folders())

    @cached_property
    def remotes(self) -> list[tuple[str, str]]:
        """Each one's host and path. Ask before the first command runs, since a command can add more."""
        submodules = map(host_and_path, remote_urls([f"{self.root}/.gitmodules"]))
        return [*self._configured_remotes, *(remote for remote in submodules if remote[0])]

    @cached_property
    def _configured_remotes(self) -> list[tuple[str, str]]:
        return list(map(host_and_path, remote_urls([f"{folder}/config" for folder in self.git_folders])))

    @cached_property
    def local_remotes(self) -> list[str]:
        """The git folders of remotes on this machine, and of those whose objects the project borrows."""
        paths = [beside(f"{self.root}/.git", path) for host, path in self._configured_remotes if not host]
        for folder in self.git_folders:
            borrowed = read_small(f"{folder}/objects/info/alternates").splitlines()
            paths += [os.path.dirname(beside(f"{folder}/objects/info", path)) for path in borrowed]
        candidates = (path + ending for path in paths for ending in ("", "/.git", ".git"))
        return [path for path in filter(is_git_folder, candidates) if not self.holds_private(path)]

    @cached_property
    def hook_places(self) -> list[str]:
        """What git runs or obeys from outside its own folder, by the project's settings or the user's."""
        configs = with_included([f"{folder}/config" for folder in self.git_folders])
        places, tops = configs[len(self.git_folders) :], self.folders()
        places += self.code
        for file in (*configs, *user_config_files()):
            for name in setting_values(read_small(file), "hookspath"):
                # Husky's hooks in `_` run those beside it.
                places += [beside(f"{top}/.git", name.rstrip("/").removesuffix("/_")) for top in tops]
        for folder in self.git_folders:
            with suppress(OSError), os.scandir(f"{folder}/hooks") as hooks:
                places += [os.path.realpath(hook) for hook in hooks if hook.is_symlink()]
            if os.path.islink(f"{folder}/hooks"):
                places.append(os.path.realpath(f"{folder}/hooks"))
        return [place for place in places if not within(self.root, place)]

    def forget_hook_places(self) -> None:
        for name in ("hook_places", "_hook_prefixes"):
            self.__dict__.pop(name, None)

    @cached_property
    def _hook_prefixes(self) -> tuple[str, ...]:
        return tuple(f"{place}/" for place in self.hook_places)

    def is_hook(self, path: str) -> bool:
        """Whether git would run or obey it from a work tree, a nested repository's too."""
        if f"{path}/".startswith(self._hook_prefixes):
            return True
        if path.rpartition("/")[2] not in HOOK_NAMES:
            return False
        top = next((each for each in parents(path) if os.path.lexists(f"{each}/.git")), None)
        return top is not None and top != self.root and within_any(path, Places(Path(top)).hook_places)

    def holds_private(self, folder: str) -> bool:
        return any(within(path, folder) for path in self.private)

    def is_secret(self, path: str) -> bool:
        name = os.path.basename(path)
        if path.startswith("/proc/") and name in ("environ", "mem"):
            return True
        if has_secret_name(name) and not holds_only_certificates(path):
            return True
        private = f"{path}/".startswith(self._private_prefixes)
        return private and not within_any(path, self.shareable)

    def is_control(self, path: str) -> bool:
        """Whether a change there alters what git or pi will run."""
        parts = path.removeprefix(self.root).lower().split("/")
        return ".git" in parts or ".pi" in parts or within_any(path, self.own) or self.is_hook(path)

    def show(self, path: str) -> str:
        if path != self.cwd and within(path, self.root) and not self.holds_home:
            return os.path.relpath(path, self.cwd)
        return "~" + path.removeprefix(self.home) if within(path, self.home) else path
