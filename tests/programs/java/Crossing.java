// Java calls C, which calls Java, in a thread with a long name.
public class Crossing {
  static long sum;

  static native void cross(int bytes);

  static void back() {
    for (int turn = 0; turn < 100_000; turn++) sum = (sum * 31 + turn) % 1_000_003;
  }

  static void work() {
    for (long end = System.nanoTime() + 700_000_000L; System.nanoTime() < end; ) cross(1000);
    cross(4_242_424);
  }

  public static void main(String[] words) {
    System.load(words[0]);
    new Thread(Crossing::work, "a-worker-with-a-long-name-7").start();
  }
}
