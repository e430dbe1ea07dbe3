/* Bytes read and written, whether or not they reach a disk. */

#pragma D option quiet

fsinfo:::read, fsinfo:::write
/args[0]->fi_fs != "sockfs" && args[0]->fi_fs != "pipefs" && args[0]->fi_fs != "anon_inodefs"/
{
    @bytes[procname, probename, args[0]->fi_pathname] = sum(args[1]);
    @calls[procname, probename, args[0]->fi_pathname] = count();
}
