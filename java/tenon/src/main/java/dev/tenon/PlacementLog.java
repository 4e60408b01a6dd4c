package dev.tenon;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Prints each of a session's placements to standard output, once. */
final class PlacementLog {
  private static final int MOST_REMEMBERED = 1024;

  /** The circumstances whose placement has been looked at, which spares most runs a report. */
  private final Set<List<?>> seen = ConcurrentHashMap.newKeySet();

  private final Set<String> printed = ConcurrentHashMap.newKeySet();

  private final SessionOptions options;

  PlacementLog(SessionOptions options) {
    this.options = options;
  }

  /** The request is whatever equals that of the runs with the same feeds, fetches and targets. */
  void note(Object request, int device, Tensor[] feeds, Supplier<List<Placement>> placement) {
    List<Object> circumstances =
        new ArrayList<>(Arrays.asList(request, device, Device.gpusEnabled()));
    for (Tensor feed : feeds) {
      circumstances.addAll(List.of(feed.shape(), feed.device()));
    }
    if (seen.contains(circumstances)) {
      return;
    }
    StringBuilder lines = new StringBuilder();
    for (Placement node : placement.get()) {
      lines.append(node.lineFor(options.inGraph(node.device()))).append(System.lineSeparator());
    }
    if (printed.add(lines.toString())) {
      System.out.print(lines);
    }
    if (seen.size() >= MOST_REMEMBERED) {
      seen.clear();
    }
    seen.add(circumstances);
  }
}
