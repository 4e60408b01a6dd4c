package dev.tenon;

/** What a GPU is. See {@link Backend#gpus}. */
public final class GpuInfo {
  private final Device device;
  private final String name;
  private final String capability;
  private final long memoryBytes;

  GpuInfo(MessageReader description) {
    device = description.getDevice();
    name = description.getString();
    capability = description.getString();
    memoryBytes = description.getLong();
  }

  /** Returns the device that stands for it. */
  public Device device() {
    return device;
  }

  /** Returns the product's name. */
  public String name() {
    return name;
  }

  /** Returns its generation in its back end's terms: for CUDA, a compute capability such as 9.0. */
  public String capability() {
    return capability;
  }

  /** Returns the size of its memory, or 0 if the driver does not tell. */
  public long memoryBytes() {
    return memoryBytes;
  }

  /** Returns all of it in one line. */
  @Override
  public String toString() {
    return device + " " + name + ", capability " + capability + ", " + (memoryBytes >> 20) + " MiB";
  }
}
