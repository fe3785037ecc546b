/* Preloaded, it makes every disk sync take 10 ms longer, as on a hard disk. */

#include <sys/syscall.h>
#include <unistd.h>

#define DELAY_USEC 10000

int fsync(int fd) {
    usleep(DELAY_USEC);
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes) {
    usleep(DELAY_USEC);
    return (int)syscall(SYS_fdatasync, fildes);
}
