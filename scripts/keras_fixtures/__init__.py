"""Seeded Keras models, each saved beside the answers that Keras gives for it."""
