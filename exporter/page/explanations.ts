import { explain, type Explanation } from '../status/explanation.ts';
import { findSubjects } from '../status/subject.ts';
import type { Sources } from './stored-incidents.ts';

export function explanationsOf(
  text: string,
  { state, now }: Sources,
): Promise<{ explanations: Explanation[]; caveat?: string }> {
  const subjects = findSubjects(text, state).slice(0, 51);
  return Promise.resolve({ explanations: subjects.map((subject) => explain(subject, state, now)) });
}
