import importlib
import sys

PARTS = (
    "peers", "margins", "sparse", "classes", "composed", "updates", "rates", "shapes", "growth", "beyond_memory",
    "detection", "power", "dependence", "intervals", "streams", "dependent_streams", "command_line", "files", "course",
    "soundness",
)  # fmt: skip

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}\n", flush=True)
        importlib.import_module(f"benchmarks.{part}").main()
