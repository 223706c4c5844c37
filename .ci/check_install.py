"""Installs Gadfly outside the checkout, then uses it with no network: a generated run, the report, the web app.

python .ci/check_install.py wheel|git [--quick]

`git` installs the last commit by its URL. --quick borrows the dependencies of this Python instead of installing them.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))


def install(source, home, quick):
    subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
    python = home / "venv" / "bin" / "python"
    pip = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", home, ROOT], check=True)
        [package] = home.glob("*.whl")
    how = ["--no-deps"] if quick else ["--constraint", ROOT / "constraints.txt"]
    subprocess.run([*pip, "install", *how, package], check=True)
    if quick:
        [packages] = home.glob("venv/lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return python


def use(gadfly):
    def run(*arguments):
        return subprocess.run([gadfly, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout

    run("init")
    run("run", "--name", "first", "-n", "8")
    [result] = json.loads(run("report", "--json"))["runs"]
    assert result["n"] == 8 and result["rate"] is not None, result
    run("report")
    assert "<html" in Path("report.html").read_text("utf-8")
    with subprocess.Popen([gadfly, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            link = [server.stdout.readline() for _ in range(3)][-1].strip()
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            page = fetch(link).read().decode()
            assert "Become the lead" in page
            assets = re.findall(r'"(/static/[^"]+)"', page)
            assert assets and all(fetch(link.partition("/join")[0] + asset).read() for asset in assets)
        finally:
            server.kill()


def main():
    from tests.isolation import apart, raise_loopback

    if sys.argv[1:2] == ["use"]:
        if sys.argv[3:]:
            raise_loopback()
        return use(sys.argv[2])
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", choices=["wheel", "git"])
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as home:
        python = install(options.source, Path(home), options.quick)
        gadfly, cut_off = python.with_name("gadfly"), apart()
        where = subprocess.check_output(
            [python, "-c", "import gadfly; print(gadfly.__file__)"], cwd=home, text=True
        )
        assert where.startswith(home), where
        # A first use, with the network, caches the models.
        subprocess.run([gadfly, "-C", "online", "run", "--name", "a", "-n", "1"], cwd=home, check=True)
        subprocess.run(
            [*cut_off, sys.executable, Path(__file__).resolve(), "use", gadfly, *cut_off],
            cwd=home,
            check=True,
        )
    print(
        f"The {options.source} install works{' offline' if cut_off else '; the network could not be cut off'}."
    )
    return None


if __name__ == "__main__":
    main()
