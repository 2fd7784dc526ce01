"""Run train/trl_grpo.py with --bf16 on one core, and store the table that it ends with. It downloads a model."""

import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import machine

SCRIPT = Path(__file__).parents[1] / "train/trl_grpo.py"


def store(printed: str, seconds: float) -> None:
    table = printed[re.search(r"^On \d+ held-out rows", printed, re.MULTILINE).start() :]  # type: ignore[union-attr]
    print(table)
    results = {"machine": machine.describe("torch", "transformers", "trl"), "seconds": round(seconds), "table": table}
    machine.save(machine.RESULTS / "language_model.json", results)


def main() -> None:
    machine.use_cores(1)
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, SCRIPT, "--bf16"], encoding="utf-8")
    store(printed, time.perf_counter() - start)


if __name__ == "__main__":
    main()
