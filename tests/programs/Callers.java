// One call in an interpreted method is reached first from an interpreted caller, and then from a
// compiled one that has been seen before.
public class Callers {
  static long first(long seed) {
    for (int i = 0; i < 50000; i++) seed = (seed * 31 + i) % 1000003;
    return seed;
  }

  // The interpreter has a return address for each type of result.
  static int second(long seed) {
    for (int i = 0; i < 50000; i++) seed = (seed * 37 + i) % 1000003;
    return (int) seed;
  }

  static boolean takesSecond;

  // The test keeps this one interpreted.
  static long interpreted(long seed) {
    long next = seed + 1, third = next + 1, last = third + 1;
    return takesSecond ? second(last) + next : first(last) + next;
  }

  static long compiled(long seed) {
    return interpreted(seed) + 1;
  }

  public static void main(String[] arguments) throws InterruptedException {
    long seed = 1;
    for (int round = 0; round < 2000; round++) seed = interpreted(seed);
    takesSecond = true;
    for (int round = 0; round < 2000; round++) seed = compiled(seed);
    takesSecond = false;
    for (int round = 0; round < 2000; round++) seed = compiled(seed);
    System.out.println(seed);
    Thread.sleep(300); // Its code may be read from the process, a moment after each sample.
  }
}
