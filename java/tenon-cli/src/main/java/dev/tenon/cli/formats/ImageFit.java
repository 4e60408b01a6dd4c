package dev.tenon.cli.formats;

/** How an image gets a size of other proportions than its own. */
public enum ImageFit {
  /** It is distorted. */
  STRETCH,
  /** Its centre is kept. */
  CROP,
  /** It gets black margins. */
  PAD
}
