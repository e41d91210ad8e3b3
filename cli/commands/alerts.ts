import { alertRulesFile } from '../../dashboards/rules-file.ts';
import { UsageError } from '../../model/errors.ts';

export function printAlerts(statusUrl: string | undefined): void {
  // Braces would be read as a template.
  if (
    statusUrl !== undefined &&
    !(/^https?:\/\/[^\s{}?#]+$/.test(statusUrl) && URL.canParse(statusUrl))
  )
    throw new UsageError(
      `--status-url is ${JSON.stringify(statusUrl)}; allowed: an http or https URL with no query`,
    );
  process.stdout.write(alertRulesFile({ statusUrl: statusUrl?.replace(/\/+$/, '') }));
}
