"""Usage: check_interop.py JVM_OPTION...

Checks that TensorFlow restores a checkpoint that Tenon wrote, and imports a graph that Tenon built.
The options give the JVM Tenon's jar and its library.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from numpy.testing import assert_equal

from fixtures.files import build_training, tf1, training_session

PROGRAM = Path(__file__).resolve().parent / "interop/WriteFiles.java"

# Enough for an index of several blocks.
FILLER = 1800


def main(options: list[str], folder: Path) -> None:
    with training_session() as session:
        saver, shown = build_training(FILLER)
        session.run(tf1.global_variables_initializer())
        saver.save(session, str(folder / "before"))
        session.run("change")
        expected = session.run(shown)

    java = Path(os.environ["JAVA_HOME"], "bin/java") if os.environ.get("JAVA_HOME") else "java"
    subprocess.run([java, *options, PROGRAM, folder], check=True)

    with training_session() as session:
        saver = tf1.train.import_meta_graph(str(folder / "exported.meta"))
        saver.restore(session, str(folder / "after"))
        assert_equal(session.run(shown), expected)
    with training_session() as session:
        tf1.import_graph_def(tf1.GraphDef.FromString((folder / "built.pb").read_bytes()), name="")
        y, text = session.run(["y:0", "text:0"], {"x:0": [[1, 10]]})
        assert_equal([y.tolist(), text.tolist()], [[[21, 43, 1, 10]], [b"tenon", b""]])
    print(f"TensorFlow restored {len(shown)} variables and tables, and ran the graph.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or sys.exit(__doc__), Path(scratch))
