package dev.tenon.serving;

import dev.tenon.SavedModel;
import dev.tenon.Signature;
import dev.tenon.TensorSpec;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The signatures that callers rely on. The first version fixes them, and all others keep them. */
final class Contract {
  private static final String DEFAULT_SIGNATURE = "serving_default";

  /** The served signatures, sorted by name. */
  final Map<String, Signature> signatures;

  /**
   * Takes some of a model's signatures.
   *
   * @param names their names, or none for all
   */
  Contract(SavedModel model, List<String> names) {
    Collection<String> served = names.isEmpty() ? model.signatures().keySet() : names;
    if (served.isEmpty()) {
      throw new IllegalArgumentException("the model has no signature to serve");
    }
    Map<String, Signature> byName = new TreeMap<>();
    for (String name : served) {
      byName.put(name, signatureOf(model, name));
    }
    signatures = Collections.unmodifiableMap(byName);
  }

  /** The only signature, or else {@code serving_default}. */
  String defaultSignature() {
    return signatures.size() == 1 ? signatures.keySet().iterator().next() : DEFAULT_SIGNATURE;
  }

  /** Throws unless a model has each signature, with the same keys, types and shapes. */
  void check(SavedModel model) {
    for (Signature served : signatures.values()) {
      Signature offered = signatureOf(model, served.name());
      String subject = "signature '" + served.name() + "'";
      checkSame(subject + " has the input", served.inputs(), offered.inputs());
      checkSame(subject + " has the output", served.outputs(), offered.outputs());
    }
  }

  private static Signature signatureOf(SavedModel model, String name) {
    Signature signature = model.signatures().get(name);
    if (signature == null) {
      throw new IllegalArgumentException(
          "the model has no signature '" + name + "'; it has " + model.signatures().keySet());
    }
    return signature;
  }

  private static void checkSame(
      String subject, Map<String, TensorSpec> served, Map<String, TensorSpec> offered) {
    if (!served.keySet().equals(offered.keySet())) {
      throw mismatch(subject + "s " + offered.keySet(), served.keySet().toString());
    }
    for (Map.Entry<String, TensorSpec> entry : offered.entrySet()) {
      TensorSpec expected = Objects.requireNonNull(served.get(entry.getKey()));
      if (!areSame(expected, entry.getValue())) {
        String found = subject + " '" + entry.getKey() + "' as " + describe(entry.getValue());
        throw mismatch(found, describe(expected));
      }
    }
  }

  private static String describe(TensorSpec spec) {
    return spec + spec.quantization().map(quantization -> " with " + quantization).orElse("");
  }

  private static IllegalArgumentException mismatch(String found, String expected) {
    return new IllegalArgumentException(found + ", but callers rely on " + expected);
  }

  /** Nodes' names may differ. A scale may not, since it changes what a caller's integers mean. */
  private static boolean areSame(TensorSpec served, TensorSpec offered) {
    return served.dataType() == offered.dataType()
        && served.shape().equals(offered.shape())
        && served.quantization().equals(offered.quantization());
  }
}
