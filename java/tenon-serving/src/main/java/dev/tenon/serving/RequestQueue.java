package dev.tenon.serving;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * The waiting requests, in their order of arrival and in groups that can be joined. A request that
 * runs alone is a group by itself. This class has no lock: {@link Scheduler} holds one.
 */
final class RequestQueue {
  private final int maxBatchRows;
  private final long maxDelayNanos;

  private final Set<Request> byArrival = new LinkedHashSet<>();
  private final Map<Object, Group> groups = new LinkedHashMap<>();

  RequestQueue(int maxBatchRows, long maxDelayNanos) {
    this.maxBatchRows = maxBatchRows;
    this.maxDelayNanos = maxDelayNanos;
  }

  int size() {
    return byArrival.size();
  }

  boolean isEmpty() {
    return byArrival.isEmpty();
  }

  /** Returns whether its group is full now. */
  boolean add(Request request) {
    byArrival.add(request);
    Group group = groups.computeIfAbsent(groupKey(request), key -> new Group());
    group.members.add(request);
    group.rows += rowsOf(request);
    return group.isFull();
  }

  /** Removes a request, if it is here. */
  void remove(Request request) {
    Group group = groups.get(groupKey(request));
    if (group == null || !group.members.remove(request)) {
      return;
    }
    byArrival.remove(request);
    group.rows -= rowsOf(request);
    if (group.members.isEmpty()) {
      groups.remove(groupKey(request));
    }
  }

  /** How much longer the oldest request may wait for others. The queue must not be empty. */
  long nanosUntilDue() {
    return maxDelayNanos - (System.nanoTime() - oldest().arrivalNanos);
  }

  /**
   * Takes the requests of the next run, or none if it is better to wait. The oldest request goes
   * first once it is due, so no group can starve another.
   *
   * @param isIdle whether no run is under way, in which case nobody waits
   */
  List<Request> takeBatch(boolean isIdle) {
    if (isEmpty()) {
      return List.of();
    }
    if (isIdle || nanosUntilDue() <= 0) {
      return take(Objects.requireNonNull(groups.get(groupKey(oldest()))));
    }
    for (Group group : groups.values()) {
      if (group.isFull()) {
        return take(group);
      }
    }
    return List.of();
  }

  /** Takes a group's oldest requests, as many as fit in a batch. */
  private List<Request> take(Group group) {
    List<Request> batch = new ArrayList<>();
    long rows = 0;
    for (Request request : group.members) {
      rows += rowsOf(request);
      if (rows > maxBatchRows) {
        break;
      }
      batch.add(request);
    }
    batch.forEach(this::remove);
    return batch;
  }

  private Request oldest() {
    return byArrival.iterator().next();
  }

  private static Object groupKey(Request request) {
    return request.batchKey != null ? request.batchKey : request;
  }

  /** A request that runs alone fills its batch. */
  private long rowsOf(Request request) {
    return request.batchKey != null ? request.rows : maxBatchRows;
  }

  private final class Group {
    final Set<Request> members = new LinkedHashSet<>();
    long rows;

    boolean isFull() {
      return rows >= maxBatchRows;
    }
  }
}
