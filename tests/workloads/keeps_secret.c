/*
 * Reads a secret from secret.txt, and runs SECRET/SECRET, a copy of this program. That child uses
 * the secret as its name, argument and directory, a path and a buffer. The parent never does, and
 * ends with three calls of getppid.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int use(const char *secret)
{
    prctl(PR_SET_NAME, secret);
    close(open(secret, O_RDONLY));
    close(open(secret, O_RDONLY));
    close(open("public/readme", O_RDONLY));
    return write(open("/dev/null", O_WRONLY), secret, strlen(secret)) < 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return use(argv[1]);
    char secret[64] = "";
    if (read(open("secret.txt", O_RDONLY), secret, sizeof secret - 1) <= 0)
        return 1;
    if (fork() == 0) {
        prctl(PR_SET_NAME, "child");
        if (chdir(secret) == 0)
            execl(secret, secret, secret, (char *)NULL);
        _exit(1);
    }
    int status;
    wait(&status);
    for (int i = 0; i < 3; i++)
        syscall(SYS_getppid);
    return status != 0;
}
