package dev.tenon;

import dev.tenon.internal.bridge.generated.KeyedOutput;
import dev.tenon.internal.bridge.generated.TensorInfo;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** What is known of a weight, or of an input or output such as a {@link Signature}'s. */
public final class TensorSpec {
  private final String name;
  private final DataType type;
  private final Shape shape;

  /** Null unless it is quantised. */
  private final @Nullable Quantization quantization;

  TensorSpec(TensorInfo info) {
    this(info, null);
  }

  private TensorSpec(TensorInfo info, @Nullable Quantization quantization) {
    this(info.name, DataType.ofCode(info.dataType), Shape.wrap(info.shape), quantization);
  }

  private TensorSpec(String name, DataType type, Shape shape, @Nullable Quantization quantization) {
    this.name = Objects.requireNonNull(name, "name");
    this.type = Objects.requireNonNull(type, "type");
    this.shape = Objects.requireNonNull(shape, "shape");
    this.quantization = quantization;
  }

  /** Describes an output of a {@link CustomOp}. */
  public static TensorSpec of(String name, DataType type, Shape shape) {
    return new TensorSpec(name, type, shape, null);
  }

  /** An unmodifiable map, sorted by key. */
  static Map<String, TensorSpec> byKey(List<KeyedOutput> outputs) {
    Map<String, TensorSpec> specs = new TreeMap<>();
    for (KeyedOutput keyed : outputs) {
      Quantization quantization =
          keyed.quantization == null ? null : new Quantization(keyed.quantization);
      specs.put(keyed.key, new TensorSpec(keyed.output, quantization));
    }
    return Collections.unmodifiableMap(specs);
  }

  /** An unmodifiable list. */
  static List<TensorSpec> listOf(List<TensorInfo> infos) {
    List<TensorSpec> specs = new ArrayList<>();
    for (TensorInfo info : infos) {
      specs.add(new TensorSpec(info));
    }
    return Collections.unmodifiableList(specs);
  }

  TensorInfo toMessage() {
    TensorInfo info = new TensorInfo();
    info.name = name;
    info.dataType = type.code();
    info.shape = shape.sizes;
    return info;
  }

  /** Returns its name, which for a model is that of its {@link Output} in the graph. */
  public String name() {
    return name;
  }

  /** Returns the type of its elements. */
  public DataType dataType() {
    return type;
  }

  /** Returns its shape, in which sizes such as that of a batch may be unknown. */
  public Shape shape() {
    return shape;
  }

  /** Returns its scale and zero point, if it belongs to a quantised {@code .tflite} model. */
  public Optional<Quantization> quantization() {
    return Optional.ofNullable(quantization);
  }

  /** Returns text such as {@code float32[?, 3]}. */
  @Override
  public String toString() {
    return type.toString() + shape;
  }
}
