package dev.tenon;

/** A place where operations run. */
public final class Device {
  private static final Device CPU = new Device("cpu:0");

  private final String name;

  Device(String name) {
    this.name = name;
  }

  /** Returns the host's processors. */
  public static Device cpu() {
    return CPU;
  }

  /** Returns the short name, such as {@code cpu:0}. */
  public String name() {
    return name;
  }

  /** Returns TensorFlow's name, such as {@code /job:localhost/replica:0/task:0/cpu:0}. */
  public String fullName() {
    return "/job:localhost/replica:0/task:0/" + name;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Device && ((Device) other).name.equals(name);
  }

  @Override
  public int hashCode() {
    return name.hashCode();
  }

  /** Returns the {@link #name}. */
  @Override
  public String toString() {
    return name;
  }
}
