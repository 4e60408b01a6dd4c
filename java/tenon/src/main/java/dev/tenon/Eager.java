package dev.tenon;

import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.MemoryAccount;
import dev.tenon.internal.bridge.generated.EagerRequest;
import dev.tenon.internal.bridge.generated.EagerResponse;
import dev.tenon.internal.bridge.generated.NativeEager;
import dev.tenon.internal.bridge.generated.Natives;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;

/**
 * Runs ops one at a time, and holds their state: variables, tables, iterators and seeded random
 * streams. Any number of threads can use it at once.
 *
 * <pre>{@code
 * try (Eager eager = new Eager()) {
 *   EagerValue x = eager.constant(Tensor.scalar(3f));
 *   float nine = eager.op("Square").input(x).run().get(0).tensor().floatValue();
 * }
 * }</pre>
 *
 * <p>Ops take and give {@link EagerValue}s. A value is freed when it is no longer reachable, or
 * when this is closed. For arithmetic on tensors that keeps no state, {@link Ops} is simpler.
 *
 * <p>The program asks for each op itself, so one that reads or writes files may use those that its
 * inputs name. Do not pass it names from an untrusted source.
 */
public final class Eager implements AutoCloseable {
  /** About what a result takes in native memory, beside the elements of its values. */
  private static final long RESULT_OVERHEAD_BYTES = 1024;

  final Handle<NativeEager> handle;
  private final SessionOptions options;

  /** The results that {@link #close} must free. It is also the lock for changes of closed. */
  private final Set<Handle<?>> results = Collections.newSetFromMap(new WeakHashMap<>());

  private volatile boolean closed;

  /** Starts with the {@linkplain SessionOptions#defaults default options}. */
  public Eager() {
    this(SessionOptions.defaults());
  }

  /**
   * Starts with a session's options. Ops that are written in Java are not among those it can run.
   *
   * @throws IllegalArgumentException if an option has a bad value
   */
  public Eager(SessionOptions options) {
    NativeLibrary.load();
    this.options = options;
    handle = Natives.eagerCreate(options.toMessage());
  }

  /** Starts to describe a call of a TensorFlow op, such as {@code MatMul}. */
  public EagerCall op(String type) {
    checkOpen();
    return new EagerCall(this, type);
  }

  /** Returns a value with a tensor's elements. The caller still owns the tensor. */
  public EagerValue constant(Tensor tensor) {
    return op("Const").attr("dtype", tensor.dataType()).attr("value", tensor).run().get(0);
  }

  /**
   * Frees all values and all state. Tensors from {@link EagerValue#tensor} stay valid. It does not
   * wait: ops under way finish first.
   */
  @Override
  public void close() {
    List<Handle<?>> open;
    synchronized (results) {
      closed = true;
      open = new ArrayList<>(results);
      results.clear();
    }
    // The session goes first, so that it frees its variables at once and not one by one.
    handle.close();
    open.forEach(Handle::close);
  }

  EagerResult run(EagerRequest request) {
    checkOpen();
    RunOptions.checkNotInterrupted();
    MemoryAccount.keepWithinLimits(options.memoryLimit(), options.gpuMemoryLimit());
    request.defaultDevice = options.deviceOfRun();
    EagerResponse response = Natives.eagerRun(handle, request);

    MemoryAccount account = response.isOnGpu ? MemoryAccount.GPU : MemoryAccount.HOST;
    response.result.holds(account, RESULT_OVERHEAD_BYTES + response.heldBytes);
    synchronized (results) {
      if (closed) {
        response.result.close();
      } else {
        results.add(response.result);
      }
    }
    return new EagerResult(this, response);
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the Eager is closed");
    }
  }
}
