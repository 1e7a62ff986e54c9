import java.io.*;
import java.util.*;

/** Keeps so many small objects. Answers each line with the longest gap between its ticks since the last. */
public class Catalogue {
    static class Product {
        final String sku;
        final double price;
        Product(int i) { sku = "sku-" + i; price = i * 1.1; }
    }

    static final Map<String, Product> PRODUCTS = new HashMap<>();
    static long last, longest;

    static synchronized long tick(boolean resets) {
        long now = System.nanoTime(), gap = Math.max(longest, last == 0 ? 0 : now - last);
        last = now;
        longest = resets ? 0 : gap;
        return gap;
    }

    public static void main(String[] args) throws IOException {
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Product product = new Product(i);
            PRODUCTS.put(product.sku, product);
        }
        new Timer(true).schedule(new TimerTask() { public void run() { tick(false); } }, 0, 2);
        for (BufferedReader lines = new BufferedReader(new InputStreamReader(System.in)); lines.readLine() != null;)
            System.out.println(tick(true) / 1e9);
    }
}
