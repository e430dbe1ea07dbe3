import java.util.concurrent.CountDownLatch;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.locks.ReentrantLock;

/** Two threads deadlock on monitors, a third waits for a lock, and others idle. */
public class Bank {
    static final Object accounts = new Object(), ledger = new Object();
    static final ReentrantLock books = new ReentrantLock();
    static final CountDownLatch bothHeld = new CountDownLatch(2);

    interface Job {
        void run() throws InterruptedException;
    }

    static void take(Object first, Object second) throws InterruptedException {
        synchronized (first) {
            bothHeld.countDown();
            bothHeld.await();
            synchronized (second) {
                System.exit(1);
            }
        }
    }

    static void idle() throws InterruptedException {
        Object news = new Object();
        synchronized (news) {
            news.wait();
        }
    }

    static Thread start(Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (InterruptedException unexpected) {
                System.exit(1);
            }
        });
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws InterruptedException {
        books.lock();
        start(Bank::idle);
        start(() -> new SynchronousQueue<Object>().take());
        start(books::lock);
        Thread one = start(() -> take(accounts, ledger));
        Thread other = start(() -> take(ledger, accounts));
        while (one.getState() != Thread.State.BLOCKED || other.getState() != Thread.State.BLOCKED
               || !books.hasQueuedThreads())
            Thread.sleep(5);
        System.out.println("deadlocked");
        one.join();
    }
}
