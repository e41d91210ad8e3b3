/** The order was not tried, and may be given again. */
export class Refusal extends Error {}
