/**
 * Runs TensorFlow models. It needs only {@code java.base}: {@code java.desktop} is for {@link
 * dev.tenon.Images} alone, and {@code java.management} for {@link dev.tenon.Tenon#registerMBean}.
 */
module dev.tenon {
  requires static transitive java.desktop;
  requires static java.management;
  requires static org.jspecify;

  exports dev.tenon;
}
