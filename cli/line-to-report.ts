// The code between a fault's kernel line and its report. It is loaded first, so as to be compiled ahead.
import '../agent/fit-report.ts';
import '../agent/host/slot.ts';
import '../checks/log/logged-findings.ts';
import '../vendors/nvidia/log/driver-messages.ts';
