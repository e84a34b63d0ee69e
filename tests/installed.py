"""Install a wheel built here (or with --git, the last commit), and use it from outside the checkout."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]

with tempfile.TemporaryDirectory() as scratch:
    home, pip = Path(scratch), [sys.executable, "-m", "pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if "--git" not in sys.argv:
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", home, ROOT], check=True)
        (source,) = home.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", home / "site", source], check=True)
    assert not [*home.glob("site/**/out"), *home.glob("site/**/*.safetensors")], "a reader's outputs were packaged"

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(home / "site")}
        return subprocess.check_output([sys.executable, *arguments], cwd=home, env=env, text=True)

    def peftlab(*arguments):
        return json.loads(python("-m", "peftlab", *arguments, "--json"))

    assert python("-c", "import peftlab; print(peftlab.__file__)").startswith(str(home))
    assert len(peftlab("init", "course")) == len(list(ROOT.glob("notebooks/*.ipynb")))
    assert any(claim["seeds"] >= 3 for claim in peftlab("claims", "adamix"))
    assert len(peftlab("figures", "--scale", "quick")) >= 8
    peftlab("run", "course/03a_unipelt_appendix.ipynb", "--scale", "smoke")
    assert list(home.glob("out/03a_unipelt_appendix/*.png"))
    print("init, claims, figures and run work from an installed copy.")
