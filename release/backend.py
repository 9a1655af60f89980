"""The build backend that pip and pre-commit call. It spares them a compiler wherever a release has a wheel.

A release lists the hash of each source file and of each wheel in `release.json`. Its wheel is taken only if the
sources here are the same, so a pinned commit always gives that commit's program.
"""

import hashlib
import importlib
import json
import os
import platform
import re
import sys
import urllib.request
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = "release.json"
FORMAT = 1
TIMEOUT_SECONDS = 30

Settings = dict[str, Any] | None


def package_field(name: str) -> str:
    [value] = re.findall(rf'^{name} = "(.*)"', (ROOT / "Cargo.toml").read_text("utf-8"), re.MULTILINE)
    return str(value)


def source_hash(path: Path) -> str:
    """Git may have changed its line ends."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def platform_pattern() -> str | None:
    """What the tag of a wheel for this machine looks like. `None` if no release has one."""
    machine = platform.machine().lower()
    if sys.platform == "linux":
        library, version = platform.libc_ver()
        is_new_enough = library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)
        return f"manylinux_2_28_{machine}" if is_new_enough else None
    return {"darwin": rf"macosx_\d+_\d+_{machine}", "win32": f"win_{machine}"}.get(sys.platform)


def download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
        return bytes(reply.read())


def released_wheel() -> tuple[str, str, str] | None:
    """Its name, address and hash."""
    repository = os.environ.get("TOCOPO_REPOSITORY") or package_field("repository")
    release = f"{repository.rstrip('/').removesuffix('.git')}/releases/download/v{package_field('version')}"
    try:
        if ".invalid/" in release:
            raise LookupError("Cargo.toml does not say where the repository is hosted")
        manifest = json.loads(download(f"{release}/{MANIFEST}"))
        if manifest["format"] != FORMAT:
            raise LookupError("the release is newer than this source")
        for name, expected in manifest["sources"].items():
            if source_hash(ROOT / name) != expected:
                raise LookupError(f"{name} differs from the release's")
        for name, sha256 in manifest["files"].items():
            if re.fullmatch(rf"tocopo-[\w.]+-py3-none-{platform_pattern()}\.whl", name):
                return name, f"{release}/{name}", sha256
        raise LookupError("the release has no wheel for this machine")
    except (OSError, LookupError, ValueError) as reason:
        print(f"tocopo is built from source, which needs Rust and takes minutes: {reason}", file=sys.stderr)
        return None


def maturin_hook(name: str, *arguments: object) -> Any:
    os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
    return getattr(importlib.import_module("maturin"), name)(*arguments)


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    """On a machine without Rust, maturin asks for a package that fetches it."""
    return [] if released_wheel() else list(maturin_hook("get_requires_for_build_wheel", config_settings))


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    if not (released := released_wheel()):
        return str(maturin_hook("build_wheel", wheel_directory, config_settings, metadata_directory))
    name, url, sha256 = released
    wheel = download(url)
    if hashlib.sha256(wheel).hexdigest() != sha256:
        raise RuntimeError(f"{url} does not have the hash that {MANIFEST} gives it")
    Path(wheel_directory, name).write_bytes(wheel)
    return name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    return str(maturin_hook("build_sdist", sdist_directory, config_settings))
