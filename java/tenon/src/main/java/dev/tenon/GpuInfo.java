package dev.tenon;

import java.util.Optional;

/** What a GPU is. See {@link Backend#gpus}. */
public final class GpuInfo {
  private final Device device;
  private final String name;
  private final String capability;
  private final long memoryBytes;
  private final String advice;

  GpuInfo(MessageReader description) {
    device = description.getDevice();
    name = description.getString();
    capability = description.getString();
    memoryBytes = description.getLong();
    advice = description.getString();
  }

  /** Returns the device that stands for it. */
  public Device device() {
    return device;
  }

  /** Returns the product's name. */
  public String name() {
    return name;
  }

  /** Returns for CUDA its compute capability, such as 9.0, and for wgpu its API, such as Vulkan. */
  public String capability() {
    return capability;
  }

  /** Returns the size of its memory, or 0 if the driver does not tell. */
  public long memoryBytes() {
    return memoryBytes;
  }

  /** Returns what would make it faster, such as another back end, if anything is known to. */
  public Optional<String> advice() {
    return advice.isEmpty() ? Optional.empty() : Optional.of(advice);
  }

  /**
   * Returns what its check has found, in this process or an earlier one. There is nothing until it
   * is first used or {@link #check}ed. Asking takes no memory on it.
   */
  public Optional<GpuVerdict> verdict() {
    MessageReader reply = new MessageReader(knownVerdict(device.number()));
    return reply.getInt() == 0 ? Optional.empty() : Optional.of(new GpuVerdict(reply));
  }

  /**
   * Checks it again and measures its speed and the CPU's, which takes seconds. The new verdict
   * replaces the one that was kept.
   *
   * @throws IllegalStateException if GPUs are switched off, its memory is full, or a library is
   *     missing
   */
  public GpuVerdict check() {
    return new GpuVerdict(new MessageReader(checkAgain(device.number())));
  }

  /** Returns all but its verdict in one line. */
  @Override
  public String toString() {
    String memory = memoryBytes > 0 ? ", " + (memoryBytes >> 20) + " MiB" : "";
    String note = advice.isEmpty() ? "" : " (" + advice + ")";
    return device + " " + name + ", capability " + capability + memory + note;
  }

  private static native byte[] knownVerdict(int gpu);

  private static native byte[] checkAgain(int gpu);
}
