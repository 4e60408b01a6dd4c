package dev.tenon;

import java.util.ArrayList;
import java.util.List;

/**
 * What {@code native/jni/custom_op.rs} calls to reach a {@link CustomOp}, while it is reachable.
 */
final class CustomOpBridge {
  /** What an op has thrown, while the native error that it became is on its way to the caller. */
  private static final ThreadLocal<Throwable> THROWN = new ThreadLocal<>();

  final Handle handle;
  private final CustomOp op;

  CustomOpBridge(CustomOp op) {
    NativeLibrary.load();
    this.op = op;
    handle = new Registration(register(this));
  }

  /** The exception that a native error stands for, or null. */
  static Throwable causeOf(String message) {
    Throwable thrown = THROWN.get();
    THROWN.remove();
    return thrown != null && message.endsWith(thrown.toString()) ? thrown : null;
  }

  NodeInfo node(byte[] description) {
    return new NodeInfo(new MessageReader(description));
  }

  /** Runs a node; or if the inputs are null, describes its outputs. */
  Reply call(NodeInfo node, byte[] inputs) {
    Reply reply = new Reply();
    try {
      if (inputs == null) {
        reply.describe(op.outputs(node));
      } else {
        MessageReader message = new MessageReader(inputs);
        for (int i = 0; i < node.inputs().size(); i++) {
          reply.held.add(Tensor.takeFrom(message));
        }
        reply.deliver(op.run(node, List.copyOf(reply.held)));
      }
    } catch (Throwable thrown) {
      if (thrown instanceof InterruptedException) {
        Thread.currentThread().interrupt();
      }
      THROWN.set(thrown);
      reply.fail(thrown.toString());
    }
    return reply;
  }

  private static native long register(CustomOpBridge bridge);

  /**
   * A flag for success and then a list, or else a reason. It holds its tensors until it is closed.
   */
  static final class Reply {
    private final List<Tensor> held = new ArrayList<>();
    private MessageWriter message;

    byte[] message() {
      return message.array();
    }

    void close() {
      held.forEach(Tensor::close);
    }

    private void describe(List<TensorSpec> outputs) {
      start(true).putInt(outputs.size());
      for (TensorSpec output : outputs) {
        message.putString(output.name());
        message.putInt(output.dataType().code());
        message.putShape(output.shape());
      }
    }

    private void deliver(List<Tensor> outputs) {
      held.addAll(List.copyOf(outputs));
      start(true).putInt(outputs.size());
      for (Tensor output : outputs) {
        if (output.isClosed()) {
          throw new IllegalStateException("the op returned a Tensor that is closed");
        }
        output.putIn(message);
      }
    }

    private void fail(String reason) {
      start(false).putString(reason);
    }

    private MessageWriter start(boolean success) {
      message = new MessageWriter();
      message.putFlag(success);
      return message;
    }
  }

  private static final class Registration extends Handle {
    Registration(long id) {
      super(id);
    }
  }
}
