/** Layers, losses, optimizers and a trainer. Only images and plots need {@code java.desktop}. */
module dev.tenon.nn {
  requires transitive dev.tenon;
  requires static transitive java.desktop;
  requires static org.jspecify;

  exports dev.tenon.nn;
}
