#include "daemon/core/driver.h"

Driver *core_driver_new(Core *core, uint64_t id, uid_t uid, const Dict *process) {
    Driver *driver = xnew(Driver);
    *driver = (Driver){.id = id > 0 ? id : core->next_driver, .uid = uid, .dirty = id == 0};
    driver->may_have_temporary = id > 0; /* the store does not say */
    dict_assign(&driver->process, process);
    list_append(&core->drivers, &driver->link);

    core->next_driver = MAX(core->next_driver, driver->id + 1);
    core->dirty.drivers |= driver->dirty;
    core->dirty.settings |= driver->dirty;
    return driver;
}

Driver *core_find_driver(const Core *core, uint64_t id) {
    LIST_FOREACH (driver, &core->drivers, Driver, link)
        if (driver->id == id && !driver->ended)
            return driver;
    return NULL;
}

void core_driver_adopt_staged(Core *core, Driver *driver) {
    for (size_t i = core->batches.n - core->n_staged; i < core->batches.n; i++) {
        const Batch *batch = core->batches.items[i];
        if (batch->detached && !batch->foreground)
            continue;
        ids_add_range(&driver->tasks, batch->first, batch_last(batch));
        driver->may_have_temporary |= batch->temporary;
        driver->dirty = core->dirty.drivers = true;
    }
}

void core_driver_end(Core *core, Driver *driver, CancelTable *table) {
    driver->ended = driver->dirty = core->dirty.drivers = true;
    Cancel cancel = CANCEL_DEFAULT;
    cancel.releases_workers = true;
    core_cancel(core, &driver->tasks, &cancel, table);
}

void driver_free(Driver *driver) {
    list_remove(&driver->link);
    dict_clear(&driver->process);
    ids_clear(&driver->tasks);
    free(driver);
}

void drivers_stored(Core *core) {
    LIST_FOREACH (driver, &core->drivers, Driver, link) {
        driver->dirty = false;
        if (driver->ended)
            driver_free(driver);
    }
}
