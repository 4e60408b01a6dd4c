package dev.tenon.nn;

import dev.tenon.DataType;
import dev.tenon.Shape;
import dev.tenon.nn.internal.support.Checks;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** One of the tensors that a model takes. Its first axis is that of the batch. */
public final class Input extends Symbol {
  final DataType type;

  /** With the axis of the batch. */
  final Shape shape;

  /** Null if the model chooses it. */
  final @Nullable String name;

  private Input(DataType type, Shape shape, @Nullable String name) {
    super(null, List.of());
    this.type = Objects.requireNonNull(type, "type");
    this.shape = shape;
    this.name = name;
  }

  /** Returns a float32 input whose examples have this shape. A size of -1 may vary. */
  public static Input of(long... exampleShape) {
    return of(DataType.FLOAT32, exampleShape);
  }

  /** Returns an input of any type, such as int32 for the ids of tokens. */
  public static Input of(DataType type, long... exampleShape) {
    long[] sizes = LongStream.concat(LongStream.of(-1), Arrays.stream(exampleShape)).toArray();
    return new Input(type, Shape.of(sizes), null);
  }

  /**
   * Returns a new input like this one, with this key in an export's signature. Otherwise the keys
   * are {@code input}, {@code input_1} and so on.
   */
  public Input named(String name) {
    return new Input(type, shape, Checks.name(name));
  }
}
