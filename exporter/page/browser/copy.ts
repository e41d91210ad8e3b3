export async function copyOnClick({ target }: MouseEvent): Promise<void> {
  const button = target instanceof Element ? target.closest('button.copy') : null;
  const code = button?.previousElementSibling;
  if (!button || !code) return;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Over plain HTTP only localhost has that clipboard. If this fails too, the text stays selected.
    getSelection()?.selectAllChildren(code);
    if (!document.execCommand('copy')) return;
    getSelection()?.removeAllRanges();
  }
  button.classList.add('done');
}
