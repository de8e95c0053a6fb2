import java.util.concurrent.locks.LockSupport;

// Its threads wait in a native method that the interpreter has called.
public class Parked {
  static void waitOften() {
    for (int round = 0; round < 10; round++) {
      // This leaves return addresses where the next call has its frame.
      Thread.currentThread().getName();
      LockSupport.parkNanos(10_000_000);
    }
  }

  public static void main(String[] arguments) throws InterruptedException {
    for (int i = 0; i < 8; i++) new Thread(Parked::waitOften).start();
    Thread.sleep(400);
  }
}
