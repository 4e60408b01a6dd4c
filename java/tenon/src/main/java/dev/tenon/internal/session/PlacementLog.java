package dev.tenon.internal.session;

import dev.tenon.internal.logging.Log;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/**
 * Prints each of a session's placements once: to the logger if the program has set up logging, and
 * otherwise to standard output. A placement is the list of the devices that a run's nodes are on.
 */
public final class PlacementLog {
  private static final int MAX_REMEMBERED_RUNS = 1024;

  /**
   * The keys of the runs whose placement has been looked at. Working a placement out is slow, so it
   * is skipped for these.
   */
  private final Set<List<?>> seenRuns = ConcurrentHashMap.newKeySet();

  private final Set<String> printed = ConcurrentHashMap.newKeySet();

  public PlacementLog() {}

  /**
   * Prints a run's placement, unless the same text has been printed before.
   *
   * @param runKey all that the placement depends on
   * @param placement gives a line for each node
   */
  public void printIfNew(List<?> runKey, Supplier<String> placement) {
    if (seenRuns.contains(runKey)) {
      return;
    }
    String lines = placement.get();
    if (printed.add(lines) && !Log.offer(Level.INFO, lines)) {
      System.out.print(lines);
    }

    if (seenRuns.size() >= MAX_REMEMBERED_RUNS) {
      seenRuns.clear();
    }
    seenRuns.add(runKey);
  }
}
