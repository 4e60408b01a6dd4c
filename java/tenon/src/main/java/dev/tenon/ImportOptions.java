package dev.tenon;

import java.util.Objects;
import java.util.Optional;

/**
 * What happens to the device fields of a GraphDef's or a SavedModel's nodes as they are imported.
 * Options are immutable: start from {@link #defaults}, and each {@code with} method returns a
 * changed copy.
 */
public final class ImportOptions {
  private static final ImportOptions DEFAULTS = new ImportOptions(false, null);

  private final boolean clearDevices;
  private final Device defaultDevice;

  private ImportOptions(boolean clearDevices, Device defaultDevice) {
    this.clearDevices = clearDevices;
    this.defaultDevice = defaultDevice;
  }

  /** Returns the options that keep every field as it is. */
  public static ImportOptions defaults() {
    return DEFAULTS;
  }

  /** Sets whether to empty every device field, those in functions too. */
  public ImportOptions withClearDevices(boolean clearDevices) {
    return new ImportOptions(clearDevices, defaultDevice);
  }

  /** Sets the device that is written into the nodes that name none, after any clearing. */
  public ImportOptions withDefaultDevice(Device device) {
    return new ImportOptions(clearDevices, Objects.requireNonNull(device, "device"));
  }

  /** Returns the value described at {@link #withClearDevices}. */
  public boolean clearDevices() {
    return clearDevices;
  }

  /** Returns the value described at {@link #withDefaultDevice}. */
  public Optional<Device> defaultDevice() {
    return Optional.ofNullable(defaultDevice);
  }

  void putIn(MessageWriter message) {
    message.putFlag(clearDevices);
    message.putInt(Device.codeOf(defaultDevice));
  }
}
