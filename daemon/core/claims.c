#include "daemon/core/claims.h"

#include "daemon/sched/caps.h"

static void count(Core *core, const Claim *claim, int sign) {
    const Grant grant = spec_grant(claim->spec, claim->gpus);
    load_change(&core->claimed, &grant, sign);
    caps_charge(claim->spec, &grant, USE_CLAIMED, sign);
    claim->spec->n_claims += (uint32_t)sign;
    core->nothing_fits = false;
}

void claim_add(Core *core, Claim claim) {
    VECTOR_PUSH(&core->claims, claim);
    count(core, &claim, 1);
}

Claim claim_take(Core *core) {
    Claim *claims = core->claims.items, claim = claims[0];
    memmove(claims, claims + 1, --core->claims.n * sizeof(Claim));
    count(core, &claim, -1);
    return claim;
}

void claims_drop(Core *core, const Spec *spec) {
    for (size_t n = spec && spec->n_claims == 0 ? 0 : core->claims.n; n > 0; n--) {
        Claim claim = claim_take(core);
        if (spec && claim.spec != spec)
            claim_add(core, claim);
    }
}
