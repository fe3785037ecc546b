#include "daemon/exec/slurm/cluster.h"

static void find_address(StringList environment, Buffer *address) {
    static const char *const names[] = {
        "SLURM_CONF=", "SLURM_CONF_SERVER=", "SLURM_CLUSTERS=", "SBATCH_CLUSTERS="};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        STRING_LIST_FOREACH (variable, environment)
            if (startswith(variable, names[i]))
                buffer_printf(address, "%s\n", variable);
    must(buffer_status(address));
}

Cluster *cluster_for(Slurm *slurm, const Batch *batch) {
    _cleanup_buffer_ Buffer address = {0};
    find_address(string_list_of(&batch->environment->list), &address);
    LIST_FOREACH (cluster, &slurm->clusters, Cluster, link)
        if (cluster->credentials.uid == batch->credentials.uid &&
            streq(buffer_string(&cluster->address), buffer_string(&address)))
            return cluster;

    Cluster *cluster = xnew(Cluster);
    *cluster = (Cluster){
        .slurm = slurm,
        .credentials = {.uid = batch->credentials.uid, .gid = batch->credentials.gid},
        .address = TAKE(address, (Buffer){0}),
        .folder = xasprintf("%s/%u/slurm", slurm->config.data_folder, batch->owner->uid),
        .window = SIZE_MAX,
    };
    Credentials *credentials = &cluster->credentials;
    credentials->groups = xcalloc(batch->credentials.n_groups + 1, sizeof(gid_t));
    for (; credentials->n_groups < batch->credentials.n_groups; credentials->n_groups++)
        credentials->groups[credentials->n_groups] =
            batch->credentials.groups[credentials->n_groups];
    list_init(&cluster->jobs);
    list_append(&slurm->clusters, &cluster->link);
    return cluster;
}

void cluster_wake(Cluster *cluster) {
    timer_start(&cluster->timer, cluster->slurm->config.loop, 0, cluster->slurm->advance, cluster);
}

void cluster_forget_ticket(Cluster *cluster, uint64_t ticket) {
    buffer_printf(&cluster->forgotten, TICKET_FORMAT "\n", ticket);
    must(buffer_status(&cluster->forgotten));
}
