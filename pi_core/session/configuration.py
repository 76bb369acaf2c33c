"""What the files and the options say before anything is loaded: trust, settings, and where things lie."""

import os
from pathlib import Path

from pi_core.ai.messages import Json
from pi_core.config.discovery import discover, shared_server_files
from pi_core.config.instructions import InstructionReader, files_in, folders_down_to
from pi_core.config.paths import config_dir, project_pi_folder, project_root
from pi_core.config.resource_files import Kind, ResourceFile
from pi_core.config.settings import SettingsFile, merge_settings, overlay
from pi_core.config.upstream_folder import upstreams_trust
from pi_core.log.store import sessions_dir
from pi_core.safety.permission_state import PermissionConfig
from pi_core.safety.rules import PATH_KINDS
from pi_core.safety.trust import Distrust, distrust, was_declined
from pi_core.session.options import SessionOptions


class Configuration:
    """It runs no extension. Raises `ConfigError` for broken settings; other faults become `warnings`."""

    def __init__(self, options: SessionOptions) -> None:
        self.warnings: list[str] = []
        self._options = options
        self._root = project_pi_folder(options.cwd).parent
        user = SettingsFile.read(config_dir())
        usual = "never" if upstreams_trust(options.cwd) is False else user.settings.default_project_trust
        if "project" in options.skip:
            self._distrust = Distrust([], covers_settings=True)
        elif options.trust or usual == "always":
            self._distrust = Distrust([], covers_settings=False, links=None)
        else:
            self._distrust = distrust(options.cwd)
        self.untrusted = self._distrust.files
        self.asks_for_trust = (
            bool(self.untrusted) and usual == "ask" and not was_declined(options.cwd, self.untrusted)
        )
        project = [] if self._distrust.covers_settings else [self._root / ".pi"]
        self.folders = list(dict.fromkeys([config_dir(), *project]))
        self.settings_files = [user, *map(SettingsFile.read, self.folders[1:])]
        if self._root != options.cwd and os.path.isdir(nearer := options.cwd / ".pi"):
            self.warnings.append(f"{nearer} is not used, since {self._root} has a .pi. Move its files there.")
        self.override({})
        self.settings.export_proxy()

    def override(self, more: Json) -> None:
        """The options keep `more`, so that it outlasts a reload."""
        options = self._options
        overrides = overlay(options.settings, more)
        settings = merge_settings(self.settings_files, overrides)
        self.permissions = PermissionConfig.parse(settings.permissions, options.allow)
        self.settings, options.settings = settings, overrides
        files = zip(("yours", "the project"), (file.data for file in self.settings_files), strict=False)
        self.sources = {**dict(files), "this run": overrides}

    @property
    def sessions_folder(self) -> Path:
        options = self._options
        chosen = (
            options.session_dir or os.environ.get("PI_CODING_AGENT_SESSION_DIR") or self.settings.session_dir
        )
        return options.cwd / os.path.expanduser(chosen) if chosen else sessions_dir(options.cwd)

    def resource_files(self) -> list[ResourceFile]:
        options = self._options
        given: dict[Kind, list[str | Path]] = {
            "extensions": [each for each in options.extensions if not str(each).startswith("builtin:")],
            "skills": list(options.skills),
            "prompts": list(options.templates),
            "themes": list(options.themes),
        }
        files = discover(options.cwd, self.settings_files, given, options.skip, self.warnings.append)
        return [file for file in files if file.scope != "project" or self._admits(file.path)]

    def own_files(self, name: str) -> list[Path]:
        """The user's file of that name, and a trusted project's."""
        return [self.folders[0] / name, *filter(self._admits, (folder / name for folder in self.folders[1:]))]

    def server_files(self) -> list[Path]:
        """Upstream counts MCP among its extensions, and switches it off as it does them."""
        options = self._options
        switches = [each for each in self.settings.extensions if each[1:] == "builtin:mcp"]
        is_off = "extensions" in options.skip or switches[-1:] in (["-builtin:mcp"], ["!builtin:mcp"])
        if "mcp" in options.skip or (is_off and "builtin:mcp" not in map(str, options.extensions)):
            return []
        user, *project = self.own_files("mcp.json")
        return [user, *filter(self._admits, shared_server_files(options.cwd)), *project]

    def instructions(self) -> list[tuple[Path, str]]:
        """Those that apply from the start."""
        project = [file for folder in self.folders[1:] for file in files_in(folder) if self._admits(file)]
        above = [file for folder in folders_down_to(self._options.cwd) for file in files_in(folder)]
        return self.read_instructions([*files_in(config_dir()), *project, *above])

    def read_instructions(self, files: list[Path]) -> list[tuple[Path, str]]:
        if "instructions" in self._options.skip:
            return []
        root = self._root
        denied = [rule for rule in self.permissions.deny if PATH_KINDS.get(rule.name) == "read"]
        reader = InstructionReader(
            self._options.cwd,
            lambda source, target: self._distrust.may_leave(source, target, root),
            self.warnings.append,
            may_import=lambda path: (
                not any(rule.matches_path(str(path), str(project_root(self._options.cwd))) for rule in denied)
            ),
        )
        return list(reader.read(files))

    def _admits(self, path: Path) -> bool:
        return self._distrust.admits(path, self._root)
