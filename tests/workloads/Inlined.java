import java.io.File;

/**
 * Spends its time in quiet(), which has no call or safepoint, and is inlined just before loud(),
 * which has one. Run it with -Xbatch -XX:CompileCommand=dontinline,Inlined::opaque.
 */
public class Inlined {
    static long mix(long seed) {
        return (seed ^ seed >>> 29) * 6364136223846793005L;
    }

    static long stir(long seed) {
        return mix(mix(mix(mix(mix(mix(seed))))));
    }

    static long quiet(long seed) {
        return stir(stir(stir(stir(stir(stir(seed))))));
    }

    static long opaque(long seed) {
        return seed + 1;
    }

    static long loud(long seed) {
        return opaque(seed);
    }

    static long work(long seed, int rounds) {
        for (int i = 0; i < rounds; i++)
            seed = loud(quiet(seed));
        return seed;
    }

    public static void main(String[] arguments) throws Exception {
        long seed = 1;
        for (int i = 0; i < 20_000; i++)
            seed = work(seed, 10);
        new File("/begin").canExecute();
        for (int i = 0; i < 400; i++)
            seed = work(seed, 10_000);
        new File("/end").canExecute();
        Thread.sleep(600_000 + seed % 2);
    }
}
