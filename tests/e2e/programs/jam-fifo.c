/* jam-fifo PATH: makes a FIFO that puts whoever opens it into uninterruptible sleep.
 *
 * splice() holds a pipe's lock while it waits for room in a socket, and the kernel waits for that
 * lock without heeding signals. The sleepers wake when this process is killed. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static const char filling[4096];
    int sockets[2];
    if (argc != 2 || mkfifo(argv[1], 0600) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0)
        return 1;
    int fifo = open(argv[1], O_RDWR | O_CLOEXEC);
    if (fifo < 0)
        return 1;
    while (send(sockets[0], filling, sizeof(filling), MSG_DONTWAIT) > 0) {
    }

    puts("jamming");
    fflush(stdout);
    /* Older kernels add a few pages to a full socket's last packet before they wait. */
    while (write(fifo, filling, sizeof(filling)) > 0 &&
           splice(fifo, NULL, sockets[0], NULL, sizeof(filling), 0) > 0) {
    }
    return 1;
}
