"""Seeded Keras models, each saved beside the answers that Keras gives for it."""

import os

# Some layers of Keras 2 reach their own package as `tf.keras`.
os.environ["TF_USE_LEGACY_KERAS"] = "1"
