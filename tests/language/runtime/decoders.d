#pragma D option quiet

/* A program may still use these names for its own variables. */
BEGIN
{
    strerror = ENOENT;
    printf("%s: %s\n", strerrorname(strerror), strerror(strerror));
    printf("%s, %s, %s\n", strerror(0), strerror(-1), strerrorname(4000));
    printf("%s %s %s\n", signame(SIGSEGV), signame(34), signame(99));
    printf("%s\n", sysarg("openat", 0, -100));
    printf("%s\n", sysarg("openat", 2, 0x80241));
    printf("%s\n", sysarg("openat", 3, 0644));
    printf("%s\n", sysarg("mmap", 2, 0));
    printf("%s\n", sysarg("mmap", 3, 0x1000022));
    printf("%s\n", sysarg("futex", 1, 393));
    printf("%s\n", sysarg("no_such_call", 0, -5));

    this->address = (uint8_t *)alloca(16);
    this->address[0] = 2;
    this->address[3] = 80;
    this->address[4] = 127;
    this->address[7] = 1;
    printf("%s\n", sockaddr_ntop(this->address, 16));
    exit(0);
}
