"""What a session would load in a folder."""

from pi_core.config.resources import Resources
from pi_core.session.configuration import Configuration
from pi_core.session.options import SessionOptions


def load_resources(cwd, trusted=False, **options):
    """With the `warnings` from loading them."""
    configuration = Configuration(SessionOptions(cwd=cwd, trust=trusted, **options))
    files, warnings = configuration.resource_files(), configuration.warnings
    resources = Resources(files, configuration.instructions(), configuration.own_files, warnings.append)
    resources.warnings = warnings
    return resources


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def skill(name):
    return f"---\nname: {name}\ndescription: About {name}\n---\nSteps of {name}.\n"
