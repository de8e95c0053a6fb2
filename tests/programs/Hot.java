// Spends CPU time in methods that the JVM compiles.
public class Hot {
  static long hotLoop(long seed) {
    for (int i = 0; i < 50000; i++) seed = (seed * 31 + i) % 1000003;
    return seed;
  }

  // The tests keep this one interpreted, between two that are compiled.
  static long interpreted(long seed) {
    long first = seed + 1, second = first + 1, third = second + 1;
    return hotLoop(third) + first;
  }

  static long compiled(long seed) {
    return interpreted(seed) + 1;
  }

  public static void main(String[] arguments) throws InterruptedException {
    long seed = 1;
    for (int round = 0; round < 3000; round++) seed = compiled(seed);
    System.out.println(seed);
    Thread.sleep(300); // Its code may be read from the process, a moment after each sample.
  }
}
