package dev.tenon;

import dev.tenon.internal.bridge.generated.CheckOutcome;
import dev.tenon.internal.bridge.generated.CheckVerdict;
import dev.tenon.internal.bridge.generated.FamilyCheck;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What the check of a GPU has found: which families of kernels gave the CPU's answers, and how fast
 * it is. Only those that passed run on it. See {@link GpuInfo#verdict}.
 */
public final class GpuVerdict {
  private final List<String> passed = new ArrayList<>();
  private final Map<String, String> unsupported = new LinkedHashMap<>();
  private final Map<String, String> failures = new LinkedHashMap<>();
  private final boolean usable;
  private final double seconds;
  private final @Nullable DeviceSpeed speed;
  private final @Nullable DeviceSpeed cpuSpeed;

  GpuVerdict(CheckVerdict verdict) {
    for (FamilyCheck check : verdict.families) {
      if (check.outcome.tag == CheckOutcome.PASSED_TAG) {
        passed.add(check.family);
      } else if (check.outcome.tag == CheckOutcome.UNSUPPORTED_TAG) {
        unsupported.put(check.family, check.outcome.unsupported);
      } else {
        failures.put(check.family, check.outcome.failed);
      }
    }
    usable = verdict.usable;
    seconds = verdict.seconds;
    speed = verdict.speed == null ? null : new DeviceSpeed(verdict.speed);
    cpuSpeed = verdict.cpuSpeed == null ? null : new DeviceSpeed(verdict.cpuSpeed);
  }

  /**
   * Returns whether anything runs on the GPU. Nothing does if it hung, or lost what it was sent.
   */
  public boolean isUsable() {
    return usable;
  }

  /** Returns the names of the families that passed, such as {@code convolutions}. */
  public List<String> passed() {
    return Collections.unmodifiableList(passed);
  }

  /** Returns each family that gave a wrong answer or an error, with the case that showed it. */
  public Map<String, String> failures() {
    return Collections.unmodifiableMap(failures);
  }

  /**
   * Returns each family that the driver's libraries do not offer on this GPU, with the reason that
   * they give.
   */
  public Map<String, String> unsupported() {
    return Collections.unmodifiableMap(unsupported);
  }

  /** Returns how long the check took. */
  public double seconds() {
    return seconds;
  }

  /** Returns the GPU's speed, unless it failed at arithmetic or at matrix products. */
  public Optional<DeviceSpeed> speed() {
    return Optional.ofNullable(speed);
  }

  /** Returns the CPU's speed with default options, if {@link GpuInfo#check} gave this verdict. */
  public Optional<DeviceSpeed> cpuSpeed() {
    return Optional.ofNullable(cpuSpeed);
  }

  /** Returns a line for each outcome and each speed. */
  @Override
  public String toString() {
    List<String> lines = new ArrayList<>();
    lines.add(String.format(Locale.ROOT, "check: %s, in %.1f s", summary(), seconds));
    failures.forEach((family, why) -> lines.add("failed: " + family + " (" + why + ")"));
    unsupported.forEach((family, why) -> lines.add("unsupported: " + family + " (" + why + ")"));
    if (usable) {
      lines.add("passed: " + String.join(", ", passed));
    }
    speed().ifPresent(measured -> lines.add("speed: " + measured));
    cpuSpeed().ifPresent(measured -> lines.add("the CPU's speed: " + measured));
    return String.join("\n", lines);
  }

  private String summary() {
    if (failures.isEmpty()) {
      return "passed";
    }
    return usable ? "FAILED in part" : "FAILED";
  }
}
