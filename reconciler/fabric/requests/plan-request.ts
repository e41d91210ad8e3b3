import {
  CONFLICT,
  DELETE_DEVICE_ANNOTATION,
  hasAskedFabric,
  LAST_USED_ANNOTATION,
  type ComposableResource,
  type WantedDevices,
} from '../../../model/resources/composability.ts';
import type { Node } from '../../../model/resources/core.ts';
import { isEligible, meetsOtherSpec } from './eligible-nodes.ts';

const MAX_DEVICES_PER_NODE = 128;

/** A device that a request counts. It has a name before it has an object. */
export interface Member {
  name: string;
  node: string;
  child?: ComposableResource;
}

export interface RequestFacts {
  wanted: WantedDevices;
  members: Member[];
  node(name: string): Node | undefined;
  /** Nodes on the fabric, in a stable order. */
  fabricNodes: Node[];
  /** Nodes from which one of its GPUs is being swapped. */
  swappingOn: string[];
  /** Why an older request stands in its way. */
  conflict: string | undefined;
  /** Nodes that other samenode requests use. */
  takenNodes(): Set<string>;
  isAllocated(child: ComposableResource): boolean;
  newName(): string;
}

export interface RequestPlan {
  members: Member[];
  /** Why there are fewer members than asked for. */
  shortfall?: { reason: string; message: string };
}

/** Decides which devices stay, and where new ones go. */
export function planRequest(facts: RequestFacts): RequestPlan {
  const { wanted } = facts;
  if (wanted.type !== 'gpu') {
    return {
      members: facts.members,
      shortfall: {
        reason: 'Unsupported',
        message: `type ${wanted.type} is not supported; only gpu is`,
      },
    };
  }
  if (facts.conflict) return planInConflict(facts, facts.conflict);
  const suitable = facts.members.filter((member) => suits(member, facts));
  const bestFirst = suitable.toSorted((a, b) => byOrderOfLeaving(b, a, facts));
  const members = withinPolicy(bestFirst, wanted).slice(0, wanted.size);
  const missing = wanted.size - members.length;
  if (missing === 0) return { members };

  const nodes = chooseNodes(members, missing, facts);
  if (typeof nodes === 'string')
    return { members, shortfall: { reason: 'NoEligibleNode', message: nodes } };
  return { members: [...members, ...nodes.map((node) => ({ name: facts.newName(), node }))] };
}

/** It gets nothing new. An edit that should have been refused takes nothing away either. */
function planInConflict(facts: RequestFacts, message: string): RequestPlan {
  const members = facts.members
    .filter(({ child }) => child)
    .toSorted((a, b) => byOrderOfLeaving(b, a, facts))
    .slice(0, facts.wanted.size);
  return { members, shortfall: { reason: CONFLICT, message } };
}

function suits({ node: name, child }: Member, facts: RequestFacts): boolean {
  const { wanted } = facts;
  if (child && (child.spec.type !== wanted.type || child.spec.model !== wanted.model)) return false;
  if (wanted.target_node && name !== wanted.target_node) return false;
  // A Node that is registering again has no capacity yet, which is no reason to pull its GPUs.
  const node = facts.node(name);
  return !node?.status?.capacity || meetsOtherSpec(node, wanted);
}

function withinPolicy(members: Member[], { allocation_policy: policy }: WantedDevices): Member[] {
  if (policy === 'samenode') return members.filter(({ node }) => node === members[0]?.node);
  return members.filter((member) => members.find(({ node }) => node === member.node) === member);
}

/** CoHDI's order, except that within a rank a GPU that is in use goes after one that is not. */
function byOrderOfLeaving(a: Member, b: Member, facts: RequestFacts): number {
  const inUse = ({ child }: Member) => Number(child !== undefined && facts.isAllocated(child));
  return (
    rank(a) - rank(b) ||
    inUse(a) - inUse(b) ||
    lastUsed(a) - lastUsed(b) ||
    a.name.localeCompare(b.name)
  );
}

function rank({ child }: Member): number {
  const { state = '', device_id: uuid } = child?.status ?? {};
  if (!child || !hasAskedFabric(child)) return 0;
  if (state === '' || (state === 'Attaching' && !uuid)) return 1;
  if (state === 'Online')
    return child?.metadata.annotations?.[DELETE_DEVICE_ANNOTATION] === 'true' ? 2 : 4;
  return state === 'Attaching' ? 3 : 5;
}

function lastUsed({ child }: Member): number {
  if (!child) return 0;
  const { annotations, creationTimestamp } = child.metadata;
  return Date.parse(annotations?.[LAST_USED_ANNOTATION] ?? '') || Date.parse(creationTimestamp);
}

/** A node for each missing device, or why there is none. */
function chooseNodes(members: Member[], missing: number, facts: RequestFacts): string[] | string {
  const { wanted } = facts;
  // A replacement goes where the bad GPU is, if that node can still take it.
  const isSwapping = (name: string) => Number(facts.swappingOn.includes(name));
  const eligible = facts.fabricNodes
    .filter((node) => isEligible(node, wanted, facts.swappingOn.includes(node.metadata.name)))
    .map(({ metadata }) => metadata.name)
    .sort((a, b) => isSwapping(b) - isSwapping(a));
  const needs = 'on the fabric, Ready, not cordoned and within other_spec';
  if (wanted.allocation_policy === 'differentnode') {
    const free = eligible.filter((name) => !members.some(({ node }) => node === name));
    return free.length >= missing
      ? free.slice(0, missing)
      : `${missing} more nodes are needed, but ${free.length} are ${needs}`;
  }

  const taken = facts.takenNodes();
  const name =
    wanted.target_node || members[0]?.node || eligible.find((candidate) => !taken.has(candidate));
  if (!name) return `no node is both free of other requests and ${needs}`;
  const node = facts.node(name);
  if (!node) return `the Node ${name} does not exist`;
  if (!meetsOtherSpec(node, wanted)) return `the capacity of ${name} is below other_spec`;
  // A size that no machine could take would otherwise fill the cluster with waiting objects.
  const room = MAX_DEVICES_PER_NODE - members.length;
  return missing <= room
    ? Array<string>(missing).fill(name)
    : `a node takes at most ${MAX_DEVICES_PER_NODE} devices`;
}
