package dev.tenon.cli.formats;

import java.util.Locale;

/** The format that a file's name stands for. */
public enum FileFormat {
  /** One NumPy array. */
  NPY,
  /** Named NumPy arrays. */
  NPZ,
  /** One tensor, or named ones. */
  JSON,
  /** A table, whatever separates its cells. */
  CSV,
  /** An image of a kind that Java can write. */
  IMAGE,
  /** Anything else. */
  OTHER;

  /** Returns the format for a name's extension, in whichever case that is written. */
  public static FileFormat of(String fileName) {
    switch (extension(fileName)) {
      case "npy":
        return NPY;
      case "npz":
        return NPZ;
      case "json":
        return JSON;
      case "csv":
      case "tsv":
        return CSV;
      case "png":
      case "jpg":
      case "jpeg":
      case "bmp":
      case "gif":
        return IMAGE;
      default:
        return OTHER;
    }
  }

  /** Returns whether one file can hold several tensors. */
  public boolean holdsSeveral() {
    return this == NPZ || this == JSON || this == CSV;
  }

  static String extension(String fileName) {
    return fileName.substring(fileName.lastIndexOf('.') + 1).toLowerCase(Locale.ROOT);
  }
}
