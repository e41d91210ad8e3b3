import { alertGroups } from '../dashboards/rules-file.ts';
import { RUNBOOKS } from '../model/runbooks.ts';

const entries = Object.values(alertGroups())
  .flat()
  .map(({ name, severity, for: wait }) => {
    const { meaning, impact, diagnosis, mitigation } = RUNBOOKS[name];
    return `## ${name}

Severity ${severity}, once its condition has held for ${wait}.

- **Meaning.** ${meaning}
- **Impact.** ${impact}
- **Diagnosis.** ${diagnosis}
- **Mitigation.** ${mitigation}`;
  });

export const RUNBOOK_ENTRIES = entries.join('\n\n');
