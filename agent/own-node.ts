import type { Logger } from 'pino';
import type { KubeClient } from '../adapters/kube/client.ts';
import { Informer } from '../adapters/kube/informer.ts';
import { NODES, type Node } from '../model/resources/core.ts';
import { sameJson } from '../model/same-json.ts';
import { PER_NODE_SETTINGS, type AgentSettings } from '../model/settings/definitions.ts';
import type { NodeIdentity } from '../model/settings/node-filter.ts';
import { settingsOn } from '../model/settings/node-overrides.ts';

export const WATCH_SECONDS = 120;

/** The agent's Node, and the settings that follow from its name and labels. */
export class OwnNode {
  readonly informer: Informer<Node>;
  /** One object for the agent's whole life. Its values change with the labels. */
  readonly settings: AgentSettings;
  identity: NodeIdentity;
  /** As it was last seen. */
  object: Node;
  onChange: () => void = () => undefined;
  readonly #given: AgentSettings;

  constructor(client: KubeClient, node: Node, given: AgentSettings, log: Logger) {
    const { name, labels } = node.metadata;
    this.#given = given;
    this.object = node;
    this.identity = { name, labels };
    this.settings = { ...settingsOn(this.identity, given) };
    const scope = { fieldSelector: `metadata.name=${name}`, watchSeconds: WATCH_SECONDS };
    this.informer = new Informer(client, NODES, log, scope);
    // A Node that is deleted keeps its last labels.
    this.informer.onChange((current) => current && this.#update(current));
  }

  #update(node: Node): void {
    this.object = node;
    const { labels } = node.metadata;
    if (sameJson(labels, this.identity.labels)) return;
    this.identity = { ...this.identity, labels };
    const next: Record<string, unknown> = settingsOn(this.identity, this.#given);
    for (const key of Object.keys(PER_NODE_SETTINGS))
      Object.assign(this.settings, { [key]: next[key] });
    this.onChange();
  }
}
