import { findingKey, healthOf, type Finding } from '../model/finding.ts';
import { POLICY_TABLE } from '../model/reasons.ts';
import { POWER_CABLE_XID } from '../model/xid-catalog.ts';
import { LoggedFindings } from '../checks/log/logged-findings.ts';

/** What saved logs say of one GPU, or of the node. They can span several boots. */
export class SavedFaults {
  readonly current = new LoggedFindings();
  /** From before the driver was last loaded, as it is at every boot. */
  readonly earlier = new LoggedFindings();
  readonly xidCounts = new Map<number, number>();

  /** Whether nothing is held against it since the driver was last loaded. */
  get isAllEarlier(): boolean {
    return healthOf(this.current.all()) === 'Healthy';
  }

  absorb(other: SavedFaults): void {
    this.current.absorb(other.current);
    this.earlier.absorb(other.earlier);
    this.count(other.xidCounts);
  }

  count(xidCounts: ReadonlyMap<number, number>): void {
    for (const [code, count] of xidCounts)
      this.xidCounts.set(code, (this.xidCounts.get(code) ?? 0) + count);
  }

  /** A quiet log is no recovery: an earlier fault stands unless a reading shows that it is over. */
  findings(readsWell: boolean): Finding[] {
    const current = this.current.all();
    const earlier = this.earlier
      .all()
      .filter((finding) => !current.some((other) => findingKey(other) === findingKey(finding)))
      .map((finding): Finding => {
        if (healthOf([finding]) === 'Healthy') return finding;
        // A cable may have been connected since, but a worn-out part stays so.
        const isForGood =
          POLICY_TABLE[finding.reason].remedy === 'Replace' && finding.xid !== POWER_CABLE_XID;
        const isOver = readsWell && !isForGood;
        const message = `${finding.message} (before the driver was last loaded)`;
        return { ...finding, message, reason: isOver ? 'EarlierFault' : finding.reason };
      });
    return [...current, ...earlier];
  }
}
