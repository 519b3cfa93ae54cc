import ast
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

MAY_IMPORT = {
    "runtime": {"runtime"},
    "data": {"runtime", "data"},
    "extract": {"runtime", "data", "extract"},
    "eval": {"runtime", "data", "eval"},
    "train": {"runtime", "data", "eval", "train"},
    "pipeline": {"runtime", "data", "extract", "eval", "train", "pipeline"},
}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["setuptools"]["packages"]


def imported(paths):
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return [name for name in names if name.startswith("emocause")]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_follow_the_arrows(package):
    assert {name.split(".")[1] for name in imported((ROOT / package).rglob("*.py"))} == MAY_IMPORT[package]


def test_no_two_packages_import_each_other():
    """A package and one inside it count as one."""
    arrows = {
        (package, name.rpartition(".")[0] if name not in PACKAGES else name)
        for package in PACKAGES
        for name in imported(ROOT.joinpath(*package.split(".")[1:]).glob("*.py"))
    }
    apart = {(a, b) for a, b in arrows if not (a.startswith(b) or b.startswith(a))}
    assert len(apart) > 20
    assert not apart & {(b, a) for a, b in apart}


def test_every_package_is_installed():
    folders = [
        path.parent
        for top in PROJECT["tool"]["setuptools"]["package-dir"].values()
        for path in (ROOT / top).rglob("__init__.py")
    ]
    assert {".".join(["emocause", *f.relative_to(ROOT).parts]) for f in folders} == set(PACKAGES)


def test_help_needs_no_heavy_import():
    modules = ", ".join(target.split(":")[0] for target in PROJECT["project"]["scripts"].values())
    script = f"import sys, {modules}; print(*{{'numpy', 'torch', 'h5py'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
