"""Seeded .tflite files with LiteRT's answers. `make_tflite_fixtures.py` writes them."""

import os

# TensorFlow reads these as it loads. oneDNN's answers differ from one CPU to the next.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
