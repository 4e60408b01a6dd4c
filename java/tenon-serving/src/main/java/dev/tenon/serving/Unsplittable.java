package dev.tenon.serving;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The kinds of request whose batches have given an output with no row for each row of input. They
 * run alone from then on. Other kinds of the same signature still join, so one client's odd shapes
 * slow nobody else down.
 */
final class Unsplittable {
  /** Past so many kinds, all are forgotten. Each then costs one wasted run again. */
  private static final int MAX_KINDS = 1024;

  private final Set<BatchKey> kinds = ConcurrentHashMap.newKeySet();
  private final Set<String> signatures = ConcurrentHashMap.newKeySet();

  boolean contains(BatchKey kind) {
    return kinds.contains(kind);
  }

  /** Returns whether it is the first of its signature. */
  boolean add(String signature, BatchKey kind) {
    if (kinds.size() >= MAX_KINDS) {
      kinds.clear();
    }
    kinds.add(kind);
    return signatures.add(signature);
  }
}
