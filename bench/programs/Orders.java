import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

// Makes, groups, sorts and prints records, as a service might. Its argument multiplies the work.
public class Orders {
  record Order(String customer, int cents) {}

  static long round(int first) {
    List<Order> orders = new ArrayList<>();
    for (int id = first; id < first + 8000; id++) orders.add(new Order("customer-" + id % 1013, id * 7 % 5000));
    orders.sort(Comparator.comparing(Order::customer).thenComparingInt(Order::cents));
    Map<String, Integer> spent = new HashMap<>();
    for (Order order : orders) spent.merge(order.customer(), order.cents(), Integer::sum);
    return spent.size() + orders.stream().mapToInt(order -> order.toString().length()).sum();
  }

  public static void main(String[] arguments) {
    long sum = 0;
    for (int round = 0; round < 1000 * Integer.parseInt(arguments[0]); round++) sum += round(round);
    System.out.println(sum);
  }
}
