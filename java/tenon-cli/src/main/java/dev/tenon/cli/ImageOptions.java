package dev.tenon.cli;

import dev.tenon.ResizeMethod;
import dev.tenon.cli.formats.ImageConverter;
import dev.tenon.cli.formats.ImageFit;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/** The part of a command line that says how images become tensors, and tensors images. */
final class ImageOptions {
  @Option(
      names = "--image-range",
      paramLabel = "BLACK,WHITE",
      description = "What the floats of an image span (default: ${DEFAULT-VALUE}).")
  private String range = "0,1";

  @Option(
      names = "--image-fit",
      paramLabel = "FIT",
      description = "How an image gets the input's size: stretch (the default), crop or pad.")
  private ImageFit fit = ImageFit.STRETCH;

  @Option(
      names = "--image-method",
      paramLabel = "METHOD",
      converter = MethodByName.class,
      description = "A method of tf.image.resize (default: ${DEFAULT-VALUE}).")
  private ResizeMethod method = ResizeMethod.BILINEAR;

  @Option(
      names = "--image-antialias",
      arity = "1",
      paramLabel = "BOOLEAN",
      description = "Whether to antialias (default: ${DEFAULT-VALUE}, unlike TensorFlow's).")
  private boolean antialiases = true;

  ImageConverter converter() {
    return new ImageConverter(range, fit, antialiases ? method.antialiased() : method);
  }

  /** Reads {@code --image-method}. */
  static final class MethodByName implements ITypeConverter<ResizeMethod> {
    @Override
    public ResizeMethod convert(String name) {
      try {
        return ResizeMethod.of(name);
      } catch (IllegalArgumentException e) {
        throw new TypeConversionException(e.getMessage());
      }
    }
  }
}
