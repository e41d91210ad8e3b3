import { providePrograms } from '../../lab/programs.ts';

export default async function setup(project) {
  project.provide('programs', await providePrograms(process.env, console.log));
}
