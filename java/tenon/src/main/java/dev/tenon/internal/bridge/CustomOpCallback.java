package dev.tenon.internal.bridge;

import dev.tenon.internal.bridge.generated.CustomOpInputs;
import dev.tenon.internal.bridge.generated.CustomOpNode;
import dev.tenon.internal.bridge.generated.CustomOpOutputs;
import dev.tenon.internal.bridge.generated.CustomOpSpecs;
import dev.tenon.internal.bridge.generated.NativeCallback;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.TensorInfo;
import java.util.ArrayList;
import java.util.List;

/**
 * What {@code native/jni/natives/custom_op.rs} calls to reach an op that is written in Java. The
 * native library refers to it weakly, so its owner must keep it reachable.
 *
 * @param <N> what the op is told of a node
 */
public abstract class CustomOpCallback<N> {
  /** What an op has thrown, while the native error that it became is on its way to the caller. */
  private static final ThreadLocal<Throwable> THROWN = new ThreadLocal<>();

  public final Handle<NativeCallback> handle;

  @SuppressWarnings("this-escape") // Nothing calls the op until a session is given the handle.
  protected CustomOpCallback() {
    handle = Natives.callbackRegister(this);
  }

  /** The exception that a native error stands for, or null. */
  public static Throwable causeOf(String message) {
    Throwable thrown = THROWN.get();
    THROWN.remove();
    return thrown != null && message.endsWith(thrown.toString()) ? thrown : null;
  }

  /** The native library refers to the result strongly, so it must not refer to the op. */
  protected abstract N createNode(CustomOpNode description);

  protected abstract List<TensorInfo> describeOutputs(N node);

  /** Computes a node's outputs, and adds what must be done once they are read to the cleanups. */
  protected abstract TensorData[] run(N node, TensorData[] inputs, List<Runnable> cleanups)
      throws Exception;

  /** Called by the native library, once for each node. */
  public final N decodeNode(byte[] message) {
    return createNode(CustomOpNode.read(new MessageReader(message)));
  }

  /** Called by the native library to learn a node's outputs. Returns a {@link CustomOpSpecs}. */
  public final byte[] describe(N node) {
    try {
      return encode(CustomOpSpecs.ofSpecs(describeOutputs(node)));
    } catch (Throwable thrown) {
      return encode(CustomOpSpecs.ofFailure(recordFailure(thrown)));
    }
  }

  /** Called by the native library to run a node on some {@link CustomOpInputs}. */
  public final Reply execute(N node, byte[] inputs) {
    Reply reply = new Reply();
    try {
      TensorData[] tensors = CustomOpInputs.read(new MessageReader(inputs)).tensors;
      reply.message = encode(CustomOpOutputs.ofTensors(run(node, tensors, reply.cleanups)));
    } catch (Throwable thrown) {
      reply.message = encode(CustomOpOutputs.ofFailure(recordFailure(thrown)));
    }
    return reply;
  }

  /** Keeps what the op has thrown for {@link #causeOf}, and returns the text of its error. */
  private static String recordFailure(Throwable thrown) {
    if (thrown instanceof InterruptedException) {
      Thread.currentThread().interrupt();
    }
    THROWN.set(thrown);
    return thrown.toString();
  }

  private static byte[] encode(CustomOpSpecs specs) {
    MessageWriter writer = new MessageWriter();
    specs.write(writer);
    return writer.array();
  }

  private static byte[] encode(CustomOpOutputs outputs) {
    MessageWriter writer = new MessageWriter();
    outputs.write(writer);
    return writer.array();
  }

  /**
   * Encoded {@link CustomOpOutputs}, whose tensors stay open until the native library closes this.
   */
  public static final class Reply {
    private final List<Runnable> cleanups = new ArrayList<>();
    private byte[] message;

    private Reply() {}

    public byte[] message() {
      return message;
    }

    public void close() {
      for (Runnable cleanup : cleanups) {
        cleanup.run();
      }
    }
  }
}
