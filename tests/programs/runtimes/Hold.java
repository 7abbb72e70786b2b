import java.nio.ByteBuffer;

/** Holds 96 MiB on the Java heap and 64 MiB outside it, with generated code, a caught fault and a child process. */
public class Hold {
    static byte[][] arrays = new byte[96][];
    static ByteBuffer direct;

    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException error) {
            return 0;
        }
    }

    public static void main(String[] arguments) throws Exception {
        long sum = 0;
        for (int i = 0; i < 200_000; i++)
            sum += length(i % 50_000 == 49_999 ? null : Integer.toString(i));
        int status = new ProcessBuilder("sh", "-c", "exit 4").start().waitFor();
        for (int i = 0; i < arrays.length; i++)
            java.util.Arrays.fill(arrays[i] = new byte[1 << 20], (byte) 1);
        direct = ByteBuffer.allocateDirect(64 << 20);
        System.out.println(sum + " " + status);
    }
}
