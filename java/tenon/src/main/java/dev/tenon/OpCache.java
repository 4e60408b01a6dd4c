package dev.tenon;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;

/**
 * The session in which {@link Ops} run, with a callable for each formula, set of types and device.
 *
 * <p>One session serves them all, so that they share a GPU's pool and streams. Its graph cannot
 * forget a node, and it keeps the native threads alive; so it is retired when it is full or idle,
 * and the next operation opens another.
 */
final class OpCache {
  static final int MOST_FORMULAS = 512;
  private static final long IDLE_NANOS = 1_000_000_000;

  private static volatile OpCache current;

  private final Graph graph = new Graph();
  private final Session session = new Session(graph);
  private final Map<List<Object>, Callable> callables = new ConcurrentHashMap<>();
  private final Thread watcher = new Thread(null, this::watch, "tenon-ops", 0, false);

  /** The calls under way, and one for the watcher. At zero the session is closed. */
  private final AtomicInteger holds = new AtomicInteger(1);

  /** Counts those that failed too, since their nodes stay in the graph. */
  private final AtomicInteger formulas = new AtomicInteger();

  private volatile boolean used = true;

  private OpCache() {}

  /**
   * Runs a formula, which is only built if no call with the same name, variant, types and device
   * has been cached.
   *
   * @param variant all else that the formula depends on, as a value with {@code equals}
   * @param asked null for the device of the inputs
   */
  static Result run(
      String name,
      Object variant,
      Device asked,
      Function<Formula, Operation> formula,
      Tensor... inputs) {
    Device device = asked != null ? asked : deviceOf(inputs);
    Object[] key = Arrays.copyOf(new Object[] {name, variant, device}, 3 + inputs.length);
    for (int i = 0; i < inputs.length; i++) {
      key[3 + i] = inputs[i].dataType();
    }
    OpCache cache = acquire();
    Device.Scope scope = device.makeCurrent();
    try {
      return cache
          .callables
          .computeIfAbsent(Arrays.asList(key), k -> cache.build(name, formula, inputs, device))
          .call(inputs);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(describe(name, inputs) + ": " + e.getMessage(), e);
    } finally {
      scope.close();
      cache.release();
    }
  }

  /** Text such as {@code matmul(float32[2, 3], float32[3, 4])}. */
  static String describe(String name, Tensor... inputs) {
    List<String> parts = new ArrayList<>();
    for (Tensor input : inputs) {
      parts.add(input.dataType().toString() + input.shape());
    }
    return name + "(" + String.join(", ", parts) + ")";
  }

  private static Device deviceOf(Tensor[] inputs) {
    for (Tensor input : inputs) {
      if (input.device().isGpu()) {
        return input.device();
      }
    }
    return Device.cpu();
  }

  private Callable build(
      String name, Function<Formula, Operation> formula, Tensor[] inputs, Device device) {
    int number = formulas.incrementAndGet();
    if (number == MOST_FORMULAS) {
      LockSupport.unpark(watcher);
    }
    Formula nodes = new Formula(graph, name + "_" + number, inputs);
    Operation last = formula.apply(nodes);
    Callable.Builder callable = session.callable();
    nodes.feeds().forEach(feed -> callable.feed(feed.name()));
    for (Output output : last.outputs()) {
      callable.fetch(output.name(), output.dataType() == DataType.STRING ? Device.cpu() : device);
    }
    return (last.outputs().isEmpty() ? callable.target(last.name()) : callable).build();
  }

  private static OpCache acquire() {
    while (true) {
      OpCache cache = current;
      if (cache != null && !cache.isFull() && cache.holds.updateAndGet(OpCache::oneMore) > 0) {
        if (!cache.used) {
          cache.used = true;
        }
        return cache;
      }
      replace(cache);
    }
  }

  private static int oneMore(int holds) {
    return holds == 0 ? 0 : holds + 1;
  }

  private static synchronized void replace(OpCache retired) {
    if (current == retired) {
      OpCache cache = new OpCache();
      cache.watcher.setDaemon(true);
      cache.watcher.start();
      current = cache;
    }
  }

  private boolean isFull() {
    return formulas.get() >= MOST_FORMULAS;
  }

  private void watch() {
    while ((used || holds.get() > 1) && !isFull()) {
      used = false;
      LockSupport.parkNanos(IDLE_NANOS);
    }
    release();
  }

  private void release() {
    if (holds.decrementAndGet() == 0) {
      callables.values().forEach(Callable::close);
      session.close();
      graph.close();
    }
  }
}
