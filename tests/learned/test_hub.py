"""Against a hub on this machine that is down, and counts who asks."""

import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import timm
from safetensors.torch import save_file

from pbfast.classify.models import pretrained
from pbfast.learned import hub
from pbfast.learned.weights import load_weights

NAME, COMMIT = "test_vit.r160_in1k", "ab" * 20

PROGRAM = f"""
import shutil, sys, urllib.request, os
from huggingface_hub import constants
from pbfast.learned import hub

def mark():
    urllib.request.urlopen(os.environ["HF_ENDPOINT"] + "/mark")

try:
    hub.fetched("{NAME}")
except OSError as error:
    print(error)
shutil.copytree(sys.argv[1], constants.HF_HUB_CACHE, dirs_exist_ok=True)  # it follows links
mark()
print(float(hub.fetched("{NAME}").head.bias[0].detach()))
hub._REVISIONS["{NAME}"] = "cd" * 20
print(float(hub.fetched("{NAME}").head.bias[0].detach()))
"""


@pytest.fixture
def requests():
    paths = []

    class Down(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200 if self.path == "/mark" else 403)
            self.end_headers()

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Down) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


def test_the_advice_works_and_a_cached_network_needs_no_hub(tmp_path, requests):
    address, paths = requests
    folder = tmp_path / f"other/models--timm--{NAME}"
    state = timm.create_model(NAME).state_dict()
    for commit, bias in ((COMMIT, 1), ("cd" * 20, 2)):
        state["head.bias"][0] = bias
        save_file(state, tmp_path / commit)
        (folder / "snapshots" / commit).mkdir(parents=True)
        (folder / "snapshots" / commit / "model.safetensors").symlink_to(tmp_path / commit)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(COMMIT)
    environment = {k: v for k, v in os.environ.items() if not re.match("HF_|HUGGING", k)}
    environment |= {"HF_HOME": str(tmp_path / "home"), "HF_ENDPOINT": address, "no_proxy": "*"}
    advice, latest, pinned = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, folder.parent], env=environment, text=True
    ).splitlines()
    assert all(text in advice for text in (str(tmp_path / "home/hub"), folder.name, "cp -rL"))
    assert (latest, pinned) == ("1.0", "2.0")
    assert 0 < paths.index("/mark") == len(paths) - 1


def test_the_default_networks_are_pinned():
    assert {load_weights("accurate").backbone, pretrained.DEFAULT} == hub._REVISIONS.keys()
