#!/usr/bin/env node
import { tuneForIdling } from './heap-flags.ts';

// Before anything else is loaded: a compiler that has run once stays in memory.
if (process.argv[2] === 'agent') tuneForIdling();
await import('./main.ts');
