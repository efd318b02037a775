import os
import subprocess
import sys

import pytest

# Exits at the import of onnxruntime, before it could report anything, and prints the variable that it would read.
PRINT_VARIABLE_ON_IMPORT = """
import importlib, os, sys

class ImportProbe:
    def find_spec(self, name, *arguments):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, ImportProbe())
importlib.import_module(sys.argv[1])
"""


@pytest.mark.parametrize(("module", "user_value"), [("int8", None), ("export", None), ("int8", "0")])
def test_telemetry_is_disabled_before_the_import_unless_the_user_set_it(module, user_value):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    if user_value:
        environment["ORT_DISABLE_TELEMETRY"] = user_value
    command = [sys.executable, "-c", PRINT_VARIABLE_ON_IMPORT, f"cocolot.runtime.{module}"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == (user_value or "1")
