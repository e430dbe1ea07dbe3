import java.io.File;
import java.util.function.LongUnaryOperator;
import javax.tools.ToolProvider;

/** Works in a known chain of calls, and now and then prints the stack that Java says it has. */
public class KnownFrames {
    static long total;

    /** The stack is taken on the line that makes the system call, access("/known-frames"). */
    static void report() {
        var stack = new File("/known-frames").canExecute() ? null : new Throwable().getStackTrace();
        StringBuilder text = new StringBuilder();
        for (StackTraceElement call : stack)
            text.append(call.getClassName()).append('.').append(call.getMethodName()).append(':')
                .append(call.getLineNumber()).append(' ');
        System.out.println(text);
    }

    static long inner(long seed) {
        if (seed % 400_000 == 0)
            report();
        for (int i = 0; i < 40; i++)
            seed = seed * 6364136223846793005L + (seed >>> 29);
        return seed;
    }

    static long middle(long seed) {
        return inner(seed) + 1;
    }

    static void outer(long rounds) {
        LongUnaryOperator work = seed -> middle(seed);
        for (long i = 0; i < rounds; i++)
            total += work.applyAsLong(i);
    }

    static void descend(int depth, long rounds) {
        if (depth == 0)
            outer(rounds);
        else
            descend(depth - 1, rounds);
    }

    /** Loads one class under many names, and has each unloaded so that the next takes its place. */
    static void churn() throws Exception {
        byte[] bytes = KnownFrames.class.getResourceAsStream("/Gone000.class").readAllBytes();
        String code = new String(bytes, "ISO-8859-1");
        for (int i = 100; i < 160; i++) {
            runOnce(code.replace("Gone000", "Gone" + i).getBytes("ISO-8859-1"));
            System.gc();
        }
    }

    static void runOnce(byte[] code) throws Exception {
        new ClassLoader() {
            void run() throws Exception {
                Class.forName(defineClass(null, code, 0, code.length).getName(), true, this);
            }
        }.run();
    }

    static void nap() throws InterruptedException {
        Thread.sleep(50);
    }

    static void compile(int times, String source, String output) {
        for (int i = 0; i < times; i++)
            ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", output, source);
    }

    /** The work lies between two marks. The JVM stays, so that the last events can be named. */
    public static void main(String[] arguments) throws Exception {
        new File("/begin").canExecute();
        if (arguments.length == 0)
            churn();
        else if (arguments.length == 1)
            descend(3, Integer.parseInt(arguments[0]));
        else
            compile(Integer.parseInt(arguments[0]), arguments[1], arguments[2]);
        nap();
        new File("/end").canExecute();
        Thread.sleep(600_000);
    }
}

class Gone000 {
    static {
        new File("Gone000").canExecute();
    }
}
