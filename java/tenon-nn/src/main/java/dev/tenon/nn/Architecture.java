package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** A model's layers in the order that they run, and their names. */
final class Architecture {
  final List<Input> inputs;
  final Symbol output;

  /** The inputs, and then each other value after its sources. */
  final List<Symbol> symbols;

  /** Keyed by inputs and layers. */
  private final IdentityHashMap<Object, String> names = new IdentityHashMap<>();

  Architecture(List<Input> inputs, Symbol output) {
    this.inputs = List.copyOf(inputs);
    this.output = Objects.requireNonNull(output, "output");
    symbols = sort();
    chooseNames();
  }

  String name(Symbol symbol) {
    return names.get(owner(symbol));
  }

  private List<Symbol> sort() {
    Set<Symbol> sorted = new LinkedHashSet<>(inputs);
    require(sorted.size() == inputs.size(), "an input is listed twice");
    Deque<Symbol> path = new ArrayDeque<>(List.of(output));
    while (!path.isEmpty()) {
      Symbol symbol = path.peek();
      require(
          symbol.layer != null || sorted.contains(symbol),
          "the output depends on an input that is not among the model's");
      symbol.sources.stream()
          .filter(source -> !sorted.contains(source))
          .findFirst()
          .ifPresentOrElse(path::push, () -> sorted.add(path.pop()));
    }
    return List.copyOf(sorted);
  }

  private void chooseNames() {
    Set<String> taken = new HashSet<>();
    for (Symbol symbol : symbols) {
      String given = symbol.givenName();
      if (given != null && names.put(owner(symbol), given) == null) {
        require(taken.add(given), "two layers or inputs are named '%s'", given);
      }
    }
    Map<String, Integer> counts = new HashMap<>();
    for (Symbol symbol : symbols) {
      String kind = symbol.layer == null ? "input" : symbol.layer.kind;
      while (name(symbol) == null) {
        int earlier = counts.merge(kind, 1, Integer::sum) - 1;
        String name = earlier == 0 ? kind : kind + "_" + earlier;
        if (taken.add(name)) {
          names.put(owner(symbol), name);
        }
      }
    }
  }

  private static Object owner(Symbol symbol) {
    return symbol.layer == null ? symbol : symbol.layer;
  }
}
