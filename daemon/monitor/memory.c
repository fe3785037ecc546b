#include "daemon/monitor/memory.h"

#include <fcntl.h>

#include "base/file.h"

#define READING_LASTS (100 * USEC_PER_MSEC)
#define POLL_INTERVAL (500 * USEC_PER_MSEC)
#define LARGEST_FILE 16384

static uint64_t number_after(const Buffer *text, const char *label) {
    const char *found = strstr(buffer_string(text), label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* A kernel without PSI has no second file, and then reports no stalls. */
void memory_monitor_read(MemoryMonitor *monitor) {
    Core *core = monitor->core;
    if (core_n_unfinished(core) == 0 || core->now.monotonic < monitor->read_at + READING_LASTS)
        return;
    _cleanup_buffer_ Buffer info = {0}, pressure = {0};
    monitor->read_at = core->now.monotonic;
    if (file_read_at(AT_FDCWD, "/proc/meminfo", LARGEST_FILE, &info) < 0)
        return;
    (void)file_read_at(AT_FDCWD, "/proc/pressure/memory", LARGEST_FILE, &pressure);
    core_set_machine_memory(core,
                            (MachineMemory){number_after(&info, "MemTotal:") << 10,
                                            number_after(&info, "MemAvailable:") << 10,
                                            (unsigned)number_after(&pressure, "some avg10=")});
}

static void just_wake(_unused_ void *userdata) {
}

void memory_monitor_arm(MemoryMonitor *monitor) {
    timer_stop(&monitor->timer);
    if (monitor->core->waits_for_memory)
        timer_start(&monitor->timer, monitor->loop, monitor->read_at + POLL_INTERVAL, just_wake,
                    NULL);
}
