package dev.tenon;

/**
 * No version in a folder of numbered versions has all its files, as while the first is being
 * copied. A later load may succeed.
 */
public final class IncompleteModelException extends TenonException {
  private static final long serialVersionUID = 1L;

  IncompleteModelException(String message) {
    super(message);
  }
}
