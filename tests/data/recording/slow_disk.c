// Preloaded, it makes each read or write of a block take 20 ms longer, on a system with no asynchronous I/O.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

static void delay(size_t bytes) {
    if (bytes >= 1 << 20) {
        usleep(20000);
    }
}

ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
    delay(bytes);
    return syscall(SYS_pwrite64, file, data, bytes, offset);
}

ssize_t pread(int file, void* data, size_t bytes, off_t offset) {
    delay(bytes);
    return syscall(SYS_pread64, file, data, bytes, offset);
}

long syscall(long number, ...) {
    if (number == SYS_io_setup) {
        errno = ENOSYS;
        return -1;
    }
    long a[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; ++i) {
        a[i] = va_arg(rest, long);
    }
    va_end(rest);
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
