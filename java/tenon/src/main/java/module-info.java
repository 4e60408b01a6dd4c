/**
 * Runs TensorFlow models. It needs only {@code java.base}: {@code java.desktop} is for {@link
 * dev.tenon.Images} alone, {@code java.management} for {@link dev.tenon.Tenon#registerMBean}, and
 * {@code java.logging} only to see whether the program has set it up.
 */
module dev.tenon {
  requires static transitive java.desktop;
  requires static java.logging;
  requires static java.management;
  requires static org.jspecify;

  exports dev.tenon;
}
