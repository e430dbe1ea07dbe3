/*
 * Bytes read and written by program and file, whether or not they reach a disk. It covers read and
 * write with their positional and vector forms, sendfile, splice and copy_file_range.
 */

#pragma D option quiet
#pragma D option strsize=1k

fsinfo:::read, fsinfo:::write
/args[0]->fi_fs != "sockfs" && args[0]->fi_fs != "pipefs" && args[0]->fi_fs != "anon_inodefs"/
{
    @read[execname, args[0]->fi_pathname] = sum(probename == "read" ? args[1] : 0);
    @written[execname, args[0]->fi_pathname] = sum(probename == "write" ? args[1] : 0);
}

END
{
    printf("%12s %12s %-16s %s\n", "READ", "WRITTEN", "COMMAND", "FILE");
    printa("%@12d %@12d %-16s %s\n", @read, @written);
    printf("Not counted: I/O through mmap, io_uring and io_submit.\n");
}
