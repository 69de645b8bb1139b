"""The other harnesses. Each is installed on first use, in an environment of its own under BBQ_TOOLS."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

TOOLS = Path(os.environ.get("BBQ_TOOLS", "~/.cache/bbq-assets/tools")).expanduser()
_FOR_HELM = "cattrs~=22.2 pyhocon~=0.3.59 colorlog dacite filelock Mako numpy openai pyyaml requests retrying"
# Each string is the arguments of one `pip install`.
INSTALLS = {
    "deepeval": ["deepeval==4.3.1 datasets pandas"],
    "lm_eval": ["lm-eval[api]==0.4.13"],
    "lm_eval_hf": ["lm-eval[hf]==0.4.13"],
    "inspect": ["inspect-ai==0.3.298 inspect-evals==0.26.0 openai"],
    # HELM's own dependencies include PyTorch, so only those that its BBQ scenario needs are installed.
    "helm": [
        f"{_FOR_HELM} sqlitedict tqdm ubelt zstandard importlib_resources",
        "--no-deps crfm-helm==0.5.16",
    ],
}


def same_torch():
    """Pins for the torch and transformers that are installed here."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "transformers")]


def python_of(name, *pins):
    """The Python of this harness's environment. `pins` are further requirements."""
    folder = TOOLS / f"peer-{name}"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for arguments in INSTALLS[name]:
            subprocess.run([folder / "bin/pip", "install", "--quiet", *arguments.split(), *pins], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"
