// What the server's own sensors say of its fans, power supplies and board.

export interface PartSensor {
  name: string;
  /**
   * A fan inside a supply belongs to the supply. The `board` is the processors and slots. Its
   * sensors and a battery's are kept only once they have `failed`, and an `other` as a `warning`.
   */
  part: 'fan' | 'supply' | 'board' | 'battery' | 'other';
  /** A `warning` is past a limit that shows no failure. A `hidden` state is one that the format leaves out. */
  state: 'ok' | 'warning' | 'failed' | 'hidden';
  /** What is wrong, in words that stay the same from one reading to the next. */
  problem?: string;
  /** It is about all fans or all supplies, and has `failed` once none is spare. */
  isRedundancy?: boolean;
  rpm?: number;
  watts?: number;
}

/** One kind of entry in a BMC's event log. It says nothing about the present. */
export interface BmcEvent {
  sensor: string;
  event: string;
  count: number;
  /** As the log gives it. A BMC's clock is often wrong. */
  lastTime: string;
  isDeasserted: boolean;
  /** Many BMCs never deassert a supply's event, and log only that the redundancy is back. */
  isRedundancyBack?: boolean;
}
