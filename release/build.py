"""Builds this machine's wheel and archive, and lists all that a folder has in its `release.json`.

    python3 release/build.py

It needs Rust and a C compiler, and installs its other tools into `target`.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

from backend import FORMAT, MANIFEST, ROOT, package_field, source_hash

# These cannot change what a wheel does.
NOT_SOURCES = [":!:docs", ":!:tests", ":!:editors", ":!:*.md"]


def build_wheel(out: Path, profile: str) -> Path:
    tools = ROOT / "target/release-tools"
    venv.create(tools, with_pip=True)
    programs = tools / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([programs / "pip", "install", "--quiet", "-r", ROOT / "release/requirements.txt"], check=True)
    # The same tag as ONNX Runtime's wheels have.
    linux = ["--zig", "--compatibility", "manylinux_2_28"] if sys.platform == "linux" else []
    variables = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "MATURIN_NO_MISSING_BUILD_BACKEND_WARNING": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(programs / "maturin"), "build", "--profile", profile, "--strip", "--out", scratch, *linux]
        subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)
        [wheel] = Path(scratch).glob("*.whl")
        return Path(shutil.move(wheel, out / wheel.name))


def build_archive(wheel: Path) -> None:
    """With the wheel's own program, for machines that have no use for a Python package."""
    name = wheel.stem.replace("-py3-none", "")
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(wheel) as packed:
        folder = Path(scratch, name)
        folder.mkdir()
        [member] = [member for member in packed.namelist() if ".data/scripts/" in member]
        program = folder / Path(member).name
        program.write_bytes(packed.read(member))
        program.chmod(0o755)
        for document in "LICENSE", "README.md":
            shutil.copy(ROOT / document, folder)
        shutil.make_archive(str(wheel.with_name(name)), "zip" if sys.platform == "win32" else "gztar", scratch, name)


def write_manifest(out: Path) -> None:
    listing = subprocess.run(["git", "ls-files", "-z", "--", *NOT_SOURCES], cwd=ROOT, capture_output=True, check=True)
    sources = listing.stdout.decode().split("\0")[:-1]
    files = sorted(out.glob(f"tocopo-{package_field('version')}-*"))
    manifest = {
        "format": FORMAT,
        "files": {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files},
        "sources": {name: source_hash(ROOT / name) for name in sources},
    }
    (out / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument("--profile", default="release", help="Cargo's profile")
    parser.add_argument("--only-list", action="store_true", help="builds nothing, as when other machines have")
    parser.add_argument("--for-release", metavar="URL@TAG", help="stops unless Cargo.toml has this address and version")
    arguments = parser.parse_args()
    own = f"{package_field('repository')}@v{package_field('version')}"
    if arguments.for_release and arguments.for_release.lower() != own.lower():
        sys.exit(f"Cargo.toml says that this is {own}; set its `repository` and `version` for {arguments.for_release}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    if not arguments.only_list:
        build_archive(build_wheel(arguments.out.resolve(), arguments.profile))
    write_manifest(arguments.out)


if __name__ == "__main__":
    main()
