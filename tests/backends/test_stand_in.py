import subprocess
import sys
from pathlib import Path


def test_the_torch_paths_keep_to_their_device(tmp_path):
    tests = Path(__file__).with_name("on_stand_in.py")
    command = [sys.executable, "-m", "pytest", tests, "--tb=short", f"--basetemp={tmp_path}"]
    assert subprocess.run(command).returncode == 0
