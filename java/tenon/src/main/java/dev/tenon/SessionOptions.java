package dev.tenon;

import java.util.Objects;

/**
 * How a {@link Session} runs. Options are immutable: start from {@link #defaults}, and each {@code
 * with} method returns a changed copy.
 */
public final class SessionOptions {
  private final int threads;
  private final String simd;
  private final String passes;
  private final boolean logPlacement;

  private SessionOptions(int threads, String simd, String passes, boolean logPlacement) {
    this.threads = threads;
    this.simd = Objects.requireNonNull(simd, "simd");
    this.passes = Objects.requireNonNull(passes, "passes");
    this.logPlacement = logPlacement;
  }

  /**
   * Returns the options that the system properties {@code tenon.threads}, {@code tenon.cpu.simd},
   * {@code tenon.passes} and {@code tenon.logPlacement} give now.
   *
   * @throws IllegalArgumentException if a number or a flag among them does not parse
   */
  public static SessionOptions defaults() {
    return new SessionOptions(
        count("tenon.threads"),
        System.getProperty("tenon.cpu.simd", ""),
        System.getProperty("tenon.passes", ""),
        flag("tenon.logPlacement"));
  }

  /** Sets the threads of one run, the caller's included; 0 is all the cores the process may use. */
  public SessionOptions withThreads(int threads) {
    if (threads < 0) {
      throw new IllegalArgumentException("threads must be 0 or more, not " + threads);
    }
    return new SessionOptions(threads, simd, passes, logPlacement);
  }

  /**
   * Sets the widest instructions to use: {@code avx512}, {@code avx2}, {@code neon} or {@code
   * portable}; empty is the widest that the CPU has. A session refuses any other name.
   */
  public SessionOptions withSimd(String simd) {
    return new SessionOptions(threads, simd, passes, logPlacement);
  }

  /**
   * Sets the optimising passes: {@code none}, or those to leave out, as in {@code -attention};
   * empty is all of them. A session refuses any other form, and warns of a name that is no pass.
   */
  public SessionOptions withPasses(String passes) {
    return new SessionOptions(threads, simd, passes, logPlacement);
  }

  /** Sets whether the first run of each kind prints its nodes' devices to standard output. */
  public SessionOptions withLogPlacement(boolean logPlacement) {
    return new SessionOptions(threads, simd, passes, logPlacement);
  }

  /** Returns the value described at {@link #withThreads}. */
  public int threads() {
    return threads;
  }

  /** Returns the value described at {@link #withSimd}. */
  public String simd() {
    return simd;
  }

  /** Returns the value described at {@link #withPasses}. */
  public String passes() {
    return passes;
  }

  /** Returns the value described at {@link #withLogPlacement}. */
  public boolean logPlacement() {
    return logPlacement;
  }

  void putIn(MessageWriter message) {
    message.putInt(threads);
    message.putString(simd);
    message.putString(passes);
  }

  private static int count(String property) {
    String value = System.getProperty(property, "0");
    int count;
    try {
      count = Integer.parseInt(value.trim());
    } catch (NumberFormatException e) {
      count = -1;
    }
    if (count < 0) {
      throw new IllegalArgumentException(
          property + " must be a whole number, 0 or more, not '" + value + "'");
    }
    return count;
  }

  /** A bare {@code -Dproperty} is true. */
  private static boolean flag(String property) {
    String value = System.getProperty(property, "false").trim();
    if (value.isEmpty() || value.equals("1") || value.equalsIgnoreCase("true")) {
      return true;
    } else if (value.equals("0") || value.equalsIgnoreCase("false")) {
      return false;
    }
    throw new IllegalArgumentException(property + " must be true or false, not '" + value + "'");
  }
}
