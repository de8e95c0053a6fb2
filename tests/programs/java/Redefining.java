import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.util.Random;

/** An agent that keeps redefining two classes, whose methods then get each other's memory. */
public class Redefining {
  static Instrumentation instrumentation;
  static volatile long sink;

  static class Even {
    static void work() { for (int i = 0; i < 2000; i++) sink += i; }
  }

  static class Odds {
    static void work() { for (int i = 0; i < 2000; i++) sink += i; }
  }

  static void even() {
    for (long end = System.nanoTime() + 8_000_000; System.nanoTime() < end;) Even.work();
  }

  static void odds() {
    for (long end = System.nanoTime() + 8_000_000; System.nanoTime() < end;) Odds.work();
  }

  static void redefine(Class<?> type) throws Exception {
    byte[] bytes = type.getResourceAsStream(type.getName() + ".class").readAllBytes();
    instrumentation.redefineClasses(new ClassDefinition(type, bytes));
  }

  public static void premain(String options, Instrumentation given) { instrumentation = given; }

  public static void main(String[] words) throws Exception {
    Random random = new Random(1);
    for (int round = 0; round < 60; round++) {
      even();
      odds();
      redefine(random.nextBoolean() ? Even.class : Odds.class);
      redefine(random.nextBoolean() ? Even.class : Odds.class);
      if (random.nextInt(3) == 0) System.gc();
    }
  }
}
