// Holds the memory that bench/record_workloads.py asks for; the protocol is described there.
import java.util.ArrayDeque;
import java.util.Random;
import java.util.Scanner;

public class Puppet {
    static final Random random = new Random();
    static final byte[][] sessions = new byte[2048][];
    static final ArrayDeque<byte[]> kept = new ArrayDeque<>(), scratch = new ArrayDeque<>();
    static byte[] table = new byte[0];

    static byte[] record(int meanBytes) {
        return new byte[meanBytes / 4 + random.nextInt(meanBytes * 3 / 2)];
    }

    public static void main(String[] args) {
        Scanner input = new Scanner(System.in);
        while (input.hasNext()) {
            int churn = input.nextInt(), sessionBytes = input.nextInt(), add = input.nextInt();
            int drop = input.nextInt(), scratchCount = input.nextInt(), tableKiB = input.nextInt();
            while (churn-- > 0) sessions[random.nextInt(sessions.length)] = record(sessionBytes);
            while (add-- > 0) kept.addLast(record(1024));
            while (drop-- > 0) kept.removeFirst();
            while (scratch.size() < scratchCount) scratch.addLast(record(256 << 10));
            while (scratch.size() > scratchCount) scratch.removeLast();
            if (table.length != tableKiB << 10) table = new byte[tableKiB << 10];
        }
    }
}
