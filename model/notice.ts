/** What people are told of a change, as in a Kubernetes Event. */
export interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}
