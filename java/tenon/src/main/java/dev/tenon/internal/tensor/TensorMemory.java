package dev.tenon.internal.tensor;

import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.MemoryAccount;
import dev.tenon.internal.bridge.TensorData;
import dev.tenon.internal.bridge.generated.Constants;
import dev.tenon.internal.bridge.generated.NativeTensor;
import dev.tenon.internal.bridge.generated.Natives;
import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.ByteBuffer;

/**
 * Allocates, writes, reads and frees the bytes of tensors, wherever they lie.
 *
 * <p>A small tensor is a Java array. A large one is native memory, which runs use in place. Java
 * reaches it through windows: direct buffers that last for one copy and never leave this class.
 * Only a writable tensor has a buffer that the program sees, and that buffer keeps its memory
 * alive.
 */
public final class TensorMemory {
  /** A buffer cannot span 2 GiB, so a larger tensor takes several windows. */
  private static final int WINDOW_BYTES = 1 << 30;

  /** A read from a GPU passes through host memory in parts of this size. */
  private static final long DOWNLOAD_BYTES = 64 << 20;

  private TensorMemory() {}

  /** Whether a tensor of this size takes native memory, and so needs the library loaded. */
  public static boolean isNative(long bytes) {
    return bytes > Constants.MAX_INLINE_BYTES;
  }

  /** Returns zeros on the host. */
  public static TensorData allocate(int dataType, long[] sizes, long bytes) {
    if (!isNative(bytes)) {
      return TensorData.ofBytes(dataType, sizes, new byte[(int) bytes]);
    }
    Handle<NativeTensor> handle = Natives.tensorAllocate(dataType, sizes);
    handle.holdsTensor(MemoryAccount.HOST, bytes);
    return TensorData.ofHandle(dataType, sizes, handle, Constants.CPU_CODE);
  }

  /** Returns zeros that may be written at any time. Their {@link #writableView} is charged. */
  public static TensorData allocateWritable(int dataType, long[] sizes) {
    Handle<NativeTensor> handle = Natives.tensorAllocateWritable(dataType, sizes);
    return TensorData.ofHandle(dataType, sizes, handle, Constants.CPU_CODE);
  }

  /**
   * Returns a buffer over a writable tensor's bytes. Nothing can take a buffer back, so it has an
   * id of its own, which lasts while the buffer is reachable. Its slices and views refer to it.
   */
  public static ByteBuffer writableView(TensorData tensor) {
    long pinned = Natives.tensorPin(tensor.handle);
    ByteBuffer view = Natives.tensorWritableView(pinned);
    Handle.releaseAfter(view, pinned, view.capacity());
    return view;
  }

  /** A tensor over GPU memory of another library's. It is not counted, as Tenon cannot free it. */
  public static TensorData wrap(int device, long address, int dataType, long[] sizes) {
    Handle<NativeTensor> handle = Natives.tensorWrap(device, address, dataType, sizes);
    return TensorData.ofHandle(dataType, sizes, handle, device);
  }

  /**
   * Charges the native memory, if any, of a tensor that the library has handed over to the account
   * that asks for a garbage collection when unclosed tensors pile up.
   */
  public static void count(TensorData tensor, long bytes) {
    if (tensor.handle != null) {
      tensor.handle.holdsTensor(tensor.isOnGpu() ? MemoryAccount.GPU : MemoryAccount.HOST, bytes);
    }
  }

  /** Returns the present elements, to be closed separately. */
  public static TensorData share(TensorData tensor) {
    if (tensor.handle == null) {
      return tensor;
    }
    Handle<NativeTensor> shared = Natives.tensorShare(tensor.handle);
    return TensorData.ofHandle(tensor.dataType, tensor.sizes, shared, tensor.device);
  }

  public static void close(TensorData tensor) {
    if (tensor.handle != null) {
      tensor.handle.close();
    }
  }

  /** Copies bytes from a buffer, which advances, to a position in a tensor that is still new. */
  public static void write(TensorData tensor, long position, Buffer source, long bytes) {
    try {
      for (long done = 0; done < bytes; done += WINDOW_BYTES) {
        Buffers.fill(writableWindow(tensor, position + done, bytes - done), source);
      }
    } finally {
      Reference.reachabilityFence(tensor);
    }
  }

  /** Copies bytes from a position in any tensor to one in a tensor that is still new. */
  public static void copy(TensorData source, long from, TensorData target, long to, long bytes) {
    try {
      for (long done = 0; done < bytes; done += WINDOW_BYTES) {
        ByteBuffer window = writableWindow(target, to + done, bytes - done);
        read(source, from + done, window, window.remaining());
      }
    } finally {
      Reference.reachabilityFence(target);
    }
  }

  /**
   * A window over so many bytes, or as many as a window spans. No other thread can close a new
   * tensor, so unlike a read this needs no id of its own. Only the garbage collector could free it,
   * which the caller's fence prevents.
   */
  private static ByteBuffer writableWindow(TensorData tensor, long position, long bytes) {
    int length = (int) Math.min(bytes, WINDOW_BYTES);
    if (tensor.handle == null) {
      return ByteBuffer.wrap(tensor.bytes, (int) position, length);
    }
    return Natives.tensorWindow(tensor.handle.id, position, length, /* writable= */ true);
  }

  /** Copies bytes from a position in a tensor to a buffer, which advances. */
  public static void read(TensorData tensor, long position, Buffer destination, long bytes) {
    if (tensor.handle == null) {
      Buffers.drain(ByteBuffer.wrap(tensor.bytes, (int) position, (int) bytes), destination);
    } else if (tensor.isOnGpu()) {
      readFromGpu(tensor.handle, position, destination, bytes);
    } else {
      readFromHost(tensor.handle, position, destination, bytes);
    }
  }

  private static void readFromHost(
      Handle<NativeTensor> tensor, long position, Buffer destination, long bytes) {
    // An id of its own keeps the memory alive if another thread closes the tensor meanwhile.
    long pinned = Natives.tensorPin(tensor);
    try {
      for (long done = 0; done < bytes; done += WINDOW_BYTES) {
        int length = (int) Math.min(bytes - done, WINDOW_BYTES);
        ByteBuffer window =
            Natives.tensorWindow(pinned, position + done, length, /* writable= */ false);
        Buffers.drain(window, destination);
      }
    } finally {
      Natives.libraryRelease(pinned);
    }
  }

  /** Another library may write to a GPU's memory, so each read downloads anew. */
  private static void readFromGpu(
      Handle<NativeTensor> tensor, long position, Buffer destination, long bytes) {
    for (long done = 0; done < bytes; done += DOWNLOAD_BYTES) {
      long length = Math.min(bytes - done, DOWNLOAD_BYTES);
      Handle<NativeTensor> part = Natives.tensorDownload(tensor, position + done, length);
      part.holdsTensor(MemoryAccount.HOST, length);
      try {
        readFromHost(part, 0, destination, length);
      } finally {
        part.close();
      }
    }
  }
}
