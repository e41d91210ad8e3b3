/** The order was not tried, and may be given again. */
export class Refusal extends Error {}

/** Daemons and monitors were stopped in vain, though no workload has the GPU. Each try costs them. */
export class StillInUse extends Refusal {}

/** The order cannot succeed on this host, however often it is given, and the GPU is not to blame. */
export class Blocked extends Error {}
