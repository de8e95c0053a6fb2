import java.io.PrintWriter;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Usage: Scenes NAME [COUNT]. Each scene does work whose stacks a test knows. */
public class Scenes {
  static final List<StackTraceElement[]> traces = new ArrayList<>();
  public static volatile long sink;
  static boolean marks;

  /** The system call sched_yield marks the moment. */
  static void mark() {
    if (marks) { traces.add(new Throwable().getStackTrace()); Thread.yield(); }
  }

  interface Shape { int area(int depth); }

  static class Square implements Shape {
    public int area(int depth) { return descend(depth - 1) + 1; }
  }

  static class Circle implements Shape {
    public int area(int depth) {
      synchronized (this) {
        return descend(depth - 1) * 3;
      }
    }
  }

  /** It appears late, and so undoes what the compiler has assumed. */
  static class Late implements Shape {
    public int area(int depth) {
      try {
        throw new IllegalStateException();
      } catch (IllegalStateException ignored) {
        return descend(depth - 1);
      }
    }
  }

  static final Random random = new Random(1);
  static Shape[] shapes = {new Square()};
  static Method reflected;

  static int tiny(int depth) { return descend(depth - 1); }

  public static int descend(int depth) {
    if (depth <= 0) {
      mark();
      return 1;
    }
    switch (random.nextInt(6)) {
      case 0: return tiny(depth);
      case 1:
        IntUnaryOperator next = value -> descend(value - 1);
        return next.applyAsInt(depth);
      case 2: return IntStream.of(depth).map(Scenes::tiny).sum();
      case 3: return new HashMap<Integer, Integer>().computeIfAbsent(depth, Scenes::tiny);
      case 4:
        try {
          return (Integer) reflected.invoke(null, depth - 1);
        } catch (ReflectiveOperationException error) {
          throw new IllegalStateException(error);
        }
      default: return shapes[random.nextInt(shapes.length)].area(depth);
    }
  }

  /** Writes what Java says of each marker's stack, outermost first. */
  static void oracle(int count) throws Exception {
    Thread.sleep(300);  // On a busy machine, the recorder may be slow to see that a JVM has begun.
    reflected = Scenes.class.getMethod("descend", int.class);
    for (int round = 0; round < count; round++) {
      if (round == count / 2) shapes = new Shape[] {new Square(), new Circle(), new Late()};
      marks = false;
      for (int i = 0; i < round / 500; i++) sink += descend(5);
      marks = true;
      sink += descend(round % 7);
    }
    try (PrintWriter out = new PrintWriter("traces.txt")) {
      for (StackTraceElement[] trace : traces) {
        for (int i = trace.length - 1; i >= 0; i--) {
          out.print(trace[i].getClassName() + "." + trace[i].getMethodName() + ":"
              + Math.max(trace[i].getLineNumber(), 0) + (i > 0 ? ";" : "\n"));
        }
      }
    }
  }

  public static class Passing0000 implements Runnable {
    public void run() { sink = stir(sink, 300_000); }
  }

  static class Loader extends ClassLoader {
    Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
  }

  static void even(Runnable work) { work.run(); }

  static void odd(Runnable work) { work.run(); }

  /** Makes copies of one class under other names, runs each, and has it unloaded. */
  static void unloads(int count) throws Exception {
    byte[] bytes = Scenes.class.getResourceAsStream("Scenes$Passing0000.class").readAllBytes();
    String pattern = new String(bytes, StandardCharsets.ISO_8859_1);
    for (int number = 0; number < count; number++) {
      String copy = pattern.replace("Passing0000", String.format("Passing%04d", number));
      Class<?> made = new Loader().define(copy.getBytes(StandardCharsets.ISO_8859_1));
      Runnable work = (Runnable) made.getConstructor().newInstance();
      // Some are read before they go, and some may not be.
      for (int round = 0; round < 1 + number % 3 * 15; round++) {
        if (number % 2 == 0) even(work); else odd(work);
      }
      made = null;
      work = null;
      System.gc();
    }
  }

  public static long stir(long seed, int rounds) {
    for (int i = 0; i < rounds; i++) seed = seed * 6364136223846793005L + (seed >>> 29);
    return seed;
  }

  static void innerOfNative() {
    for (int i = 0; i < 100; i++) sink += Runtime.getRuntime().freeMemory();
  }

  static void outerOfNative() { innerOfNative(); }

  static void natives(int milliseconds) {
    for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end;) {
      outerOfNative();
    }
  }

  static void heavy(int part) { sink = stir(sink, 3 * part); }

  static void light(int part) { sink = stir(sink, part); }

  static void split(int milliseconds) {
    System.out.println("waiting");
    int part = 1;
    for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end;) {
      // Rounds of one length could keep step with the sampling clock.
      part = part * 75 % 200_003;
      heavy(part);
      light(part);
    }
  }

  public static void main(String[] words) throws Exception {
    Scenes.class.getDeclaredMethod(words[0], int.class).invoke(null, Integer.parseInt(words[1]));
  }
}
