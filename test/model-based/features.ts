/** For each feature, an event which shows that a history has really used it. */
export const FEATURES = {
  'a reset': 'Reset',
  'an attach': 'Attach',
  'a detach': 'Detach',
  'a pod served on demand': 'served',
  'a hold on an AMD GPU': 'AMD hold FatalXid',
  'an eviction from a MIG device': 'eviction from a MIG device',
  "an eviction from a device plugin's GPU": "eviction from a device plugin's GPU",
  'an active check': 'test passes',
  'the acceptance gate': 'hold Acceptance',
  'an incident': 'incident recorded',
  'a lemon': 'Event Lemon',
  'a held GPU back with its Node': 'held GPU back with its Node',
  'a change of leader': 'leader change',
  'a mass failure': 'holds postponed',
  'a crash between a rule and its hold': 'crash between a rule and its hold',
};
