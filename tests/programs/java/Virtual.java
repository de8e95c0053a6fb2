import java.util.concurrent.Executors;

/** Virtual threads that work before they first yield, and after. It needs 21 or later. */
public class Virtual {
  static volatile long sink;

  static void stir() {
    long seed = sink;
    for (int i = 0; i < 20_000_000; i++) seed = seed * 31 + (seed >>> 7);
    sink = seed;
  }

  static void before() { stir(); }

  static void after() { stir(); }

  static void descend(int levels) {
    if (levels > 0) {
      descend(levels - 1);
      return;
    }
    before();
    Thread.yield();
    after();
  }

  static void task() { descend(20); }

  public static void main(String[] words) {
    try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
      for (int i = 0; i < 10; i++) executor.submit(Virtual::task);
    }
  }
}
