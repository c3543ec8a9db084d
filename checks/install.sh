#!/usr/bin/env bash
# Installs the committed tree from a wheel and from a git URL with each Python given, and runs `demo` from there.
#     checks/install.sh python3.10 python3.14
set -euo pipefail
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone -q "$root" clone
uv build -q --wheel --out-dir dist clone

cat >watch.py <<'PYTHON'
import json, subprocess, sys, urllib.request
from websockets.sync.client import connect

with subprocess.Popen([sys.argv[1], "demo", "--no-browser"], stderr=subprocess.PIPE, text=True) as demo:
    try:
        next(line for line in demo.stderr if "Ready" in line)
        for page in ("", "gazestream.js", "views/scene.js", "docs"):
            urllib.request.urlopen(f"http://127.0.0.1:8765/{page}")
        with connect("ws://127.0.0.1:8765/ws") as socket:
            socket.send(json.dumps({"type": "subscribe", "topics": ["sr", "relevance"]}))
            while json.loads(socket.recv(60))["type"] != "relevance":
                pass
    finally:
        demo.terminate()
sys.exit(demo.returncode)
PYTHON

for python in "$@"; do
    for source in dist/*.whl "git+file://$root"; do
        uv venv -q --clear --python "$python" venv
        uv pip install -q --python venv "$source"
        unshare -n sh -c 'ip link set lo up; venv/bin/python watch.py venv/bin/gazestream'
        echo "demo runs on $(venv/bin/python -V), installed from $source"
    done
done
