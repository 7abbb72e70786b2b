/** Keeps the last so many MiB of the 3,000 MiB that it makes. */
public class Churn {
    public static void main(String[] arguments) throws InterruptedException {
        byte[][] window = new byte[16 * Integer.parseInt(arguments[0])][];
        for (int i = 0; i < 48000; i++) {
            window[i % window.length] = new byte[65536];
            if (i % 100 == 0) {
                Thread.sleep(1);
            }
        }
    }
}
